# The compiled part of the Python package. It needs neither Python's headers nor PyTorch's.
gov_python_lib = shared_library('gov-python',
  'cupy_hooks.cpp', 'device.cpp', 'owners.cpp', 'parking.cpp', 'streams.cpp', 'torch_hooks.cpp',
  dependencies: [gov_dep, threads_dep, dl_dep, cuda_headers_dep],
  cpp_args: cpp.get_supported_arguments('-Wshadow', '-Wconversion'),
  gnu_symbol_visibility: 'inlineshidden',
  link_args: '-Wl,-z,nodelete',
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN')

alias_target('python-library', gov_python_lib)
