# Go's programs cannot load a sanitized library. They have Go's race detector instead.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

# These are in no device's suite, so that those need no Go. `run` builds what it runs.
foreach part : ['tests', 'programs']
  device_tests += {
    'name': 'go-' + part,
    'program': find_program('run'),
    'suite': 'go',
    'args': [meson.project_build_root(), part],
    'depends': gov_lib,
    'device_suites': [],
    'timeout': 600,
  }
endforeach

test('go-coverage', find_program('python3'), args: ['-B', files('test_coverage.py')], suite: 'go')
