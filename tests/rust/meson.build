# Rust's programs cannot load a sanitized library.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

# They are in no device's suite, so that those run on a machine with no Rust.
foreach part : ['host', 'fake', 'cuda', 'docs', 'dlopen', 'generated']
  test('rust-' + part, find_program('run'),
    args: [part, meson.project_build_root()],
    depends: [gov_lib, next_major, fake_driver],
    suite: 'rust',
    is_parallel: part != 'cuda',
    priority: part in ['host', 'generated'] ? 15 : 0,
    timeout: 900)
endforeach
