# Reports and traces are read with the command's libraries, which owe nothing to gov's writers.
if not is_variable('gov_command')
  subdir_done()
endif

governor_tests = executable('test-governor',
  'budgets.c',
  'isolation.c',
  'leases.c',
  'readers.cpp',
  'reclaimers.c',
  'regions.c',
  'reports.c',
  'scene.c',
  'settings.c',
  'sharing.c',
  'sleep.c',
  'storm.c',
  'traces.c',
  'waiters.c',
  override_options: no_unity + ['optimization=0'],
  dependencies: [support_dep, gov_command_parts_dep])

foreach device, environment : test_devices
  test('governor-' + device, governor_tests,
    env: environment,
    depends: test_drivers[device],
    suite: ['governor', device],
    is_parallel: device != 'cuda',
    timeout: 300)
endforeach
