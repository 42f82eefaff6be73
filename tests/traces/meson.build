# It replaces the C library's clock and mmap, so the library must see its symbols.
executable('record-placement', 'record.c',
  c_args: '-D_GNU_SOURCE',
  export_dynamic: true,
  build_by_default: false,
  dependencies: gov_dep)
