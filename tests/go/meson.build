# Go's programs cannot load a sanitized library. They have Go's race detector instead.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

# These are in no device's suite, so that those need no Go. `run` builds what it runs.
foreach device, environment : test_devices
  foreach part : ['tests', 'programs']
    test('go-@0@-@1@'.format(part, device), find_program('run'),
      args: [meson.project_build_root(), part],
      env: environment,
      depends: [gov_lib, test_drivers[device]],
      suite: 'go',
      is_parallel: device != 'cuda',
      timeout: 600)
  endforeach
endforeach

test('go-coverage', find_program('python3'), args: ['-B', files('test_coverage.py')], suite: 'go')
