configure_file(input: ptx_template, output: 'probe_ptx.inc',
  configuration: {'PTX': fs.read('probe.ptx')})
stress_work = static_library('stress-work', 'work.c', 'ptx.cpp', dependencies: support_dep)

# The library exports no type information, which UBSan's check of dynamic types would need.
model_validators = static_library('model-validators', 'validate.cpp',
  include_directories: [public_include, lib_include],
  cpp_args: ['-fno-access-control', '-fno-sanitize=vptr'])

model_sources = files(
  'buffers.c', 'graphs.c', 'order.c', 'places.c', 'providers.c', 'reclaim.c', 'regions.c',
  'steps.c', 'streams.c')

model_program = executable('test-model', 'seeded.c', model_sources,
  link_with: [stress_work, model_validators],
  override_options: no_unity,
  dependencies: support_dep)

foreach device, environment : test_devices
  test('model-' + device, model_program,
    env: environment,
    depends: test_drivers[device],
    suite: ['stress', device],
    is_parallel: device != 'cuda',
    timeout: 300)
endforeach

soak_program = executable('test-soak', 'soak.c', link_with: stress_work, dependencies: support_dep)
foreach device : ['fake', 'cuda']
  test('soak-' + device, soak_program,
    env: test_devices[device],
    depends: test_drivers[device],
    suite: ['stress', device],
    is_parallel: device != 'cuda',
    timeout: 900)
endforeach

# Clang inlines a function into callers in its own file, where a planted copy would not replace it.
if get_option('b_sanitize') == 'none' and cpp.get_id() == 'gcc' and not get_option('b_lto')
  library_objects = static_library('gov-objects',
    objects: gov_lib.extract_all_objects(recursive: false))
  test('planted-faults', find_program('python3'),
    args: [files('mutate.py'), model_program, library_objects, '--', cpp.cmd_array()],
    env: test_devices['fake'],
    depends: fake_driver,
    suite: ['stress', 'fake'],
    timeout: 900)
endif

misuse_program = executable('misuse', 'misuse.c', link_with: stress_work, dependencies: support_dep)
foreach device : ['fake', 'cuda'] + (get_option('b_sanitize').contains('address') ? ['host'] : [])
  test('memory-checker-' + device, find_program('python3'),
    args: [files('checker.py'), misuse_program],
    env: test_devices[device],
    depends: test_drivers[device],
    suite: ['stress', device],
    is_parallel: device != 'cuda',
    timeout: 300)
endforeach
