# The compiled part of the Python package. It needs neither Python's headers nor PyTorch's.
dlpack_include_dir = get_option('dlpack_headers')
if dlpack_include_dir == ''
  dlpack_include_dir = run_command(meson.project_source_root() / 'tools/find-dlpack-header',
    check: false).stdout().strip()
endif
# The system's own folder must keep its place in the search, or C++'s <cstdlib> breaks.
dlpack_dep = declare_dependency(
  compile_args: dlpack_include_dir in ['', '/usr/include'] ? [] : '-isystem' + dlpack_include_dir)

# A build for C programs does not need the header, so it goes on without this library.
if cpp.get_define('DLPACK_MAJOR_VERSION',
    prefix: '#if __has_include(<dlpack/dlpack.h>)\n#include <dlpack/dlpack.h>\n#endif',
    dependencies: dlpack_dep) != '1'
  no_dlpack = ('libgov-python needs dlpack/dlpack.h of DLPack 1. Run tools/dev setup, or pass ' +
    '-Ddlpack_headers=DIR.')
  if get_option('tests').enabled() or get_option('dlpack_headers') != ''
    error(no_dlpack)
  endif
  warning(no_dlpack, 'It is left out of this build.')
  gov_python_lib = disabler()
  subdir_done()
endif

gov_python_lib = shared_library('gov-python',
  'callbacks.cpp', 'cupy_hooks.cpp', 'device.cpp', 'dlpack.cpp', 'owners.cpp', 'torch_hooks.cpp',
  dependencies: [gov_dep, threads_dep, dlpack_dep],
  cpp_args: cpp.get_supported_arguments('-Wshadow', '-Wconversion'),
  gnu_symbol_visibility: 'inlineshidden',
  link_args: '-Wl,-z,nodelete',
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN')

alias_target('python-library', gov_python_lib)
