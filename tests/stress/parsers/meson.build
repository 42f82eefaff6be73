# The parsers start no thread, and so ThreadSanitizer's build has no command.
if not is_variable('gov_command') or get_option('b_sanitize') == 'thread'
  subdir_done()
endif

parser_targets = static_library('parser-targets',
  'targets.cpp',
  '../../../lib/base/error.cpp',
  '../../../lib/runtime/settings_text.cpp',
  include_directories: lib_include,
  override_options: untimed,
  dependencies: gov_command_parts_dep)

command_objects = gov_command.extract_all_objects(recursive: false)
parser_dep = declare_dependency(
  link_with: parser_targets,
  compile_args: '-D_GNU_SOURCE',
  dependencies: gov_command_parts_dep)

mutation_tests = executable('test-parsers', 'mutate.c',
  objects: command_objects,
  dependencies: parser_dep)

foreach name : ['trace', 'plan', 'report', 'settings']
  test('parsers-' + name, mutation_tests,
    args: [name, meson.current_source_dir() / 'seeds' / name],
    suite: ['stress', 'host'],
    timeout: 120)
  # Declared in any build, so that lint has a command for it.
  fuzzer_entry = static_library('entry-' + name, 'fuzz.c',
    c_args: '-DTARGET=try_' + name,
    include_directories: public_include,
    build_by_default: false)
  if get_option('fuzzers')
    executable('fuzz-' + name,
      objects: command_objects,
      link_whole: fuzzer_entry,
      link_args: '-fsanitize=fuzzer',
      dependencies: parser_dep)
  endif
endforeach
