# Tests of parts that the ABI cannot reach.
unit_sources = {
  'placement': ['placement.cpp'],
  'ids': ['ids.cpp', '../../lib/heap/block_records.cpp'],
}

foreach name, sources : unit_sources
  test(name,
    executable('test-' + name, sources, '../../lib/base/error.cpp',
      include_directories: [public_include, lib_include],
      override_options: no_unity,
      dependencies: cmocka_dep),
    suite: ['unit', 'host'])
endforeach

test('layers', find_program('python3'),
  args: [files('test_layers.py'), meson.project_source_root() / 'lib'],
  suite: ['unit', 'host'])

test('ptx-is-current', find_program('python3'),
  args: files('../../tools/dev.d/ptx.py'),
  suite: ['unit', 'host'])
