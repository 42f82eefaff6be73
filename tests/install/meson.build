# It makes its own builds, so a sanitized run would only repeat it.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

# Each is a script in consumers/, and they share one installation. `run` says what they are given.
install_consumers = [
  'pkg-config',
  'cmake',
  'go',
  'meson-subproject',
  'cargo',
  'pip',
]

test('install', find_program('run'),
  args: [cuda_include_dir, dlpack_include_dir, install_consumers],
  depends: gov_python_lib, # a build that had to leave it out cannot install it either
  suite: ['abi', 'host'],
  priority: 20,
  timeout: 900)
