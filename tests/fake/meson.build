fake_driver = shared_library('cuda',
  'allocations.cpp', 'contexts.cpp', 'entry.cpp', 'graphs.cpp', 'kernels.cpp', 'memory.cpp',
  'streams.cpp', 'work.cpp',
  host_part_sources,
  include_directories: [public_include, lib_include, encoder_include],
  dependencies: [text_dep, threads_dep, cuda_headers_dep],
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,-z,nodelete',
  override_options: no_debug_in_unity,
  soversion: 1)
fake_driver_dir = meson.current_build_dir()
