if not is_variable('gov_command')
  subdir_done()
endif

lossy_command = executable('gov-lossy', 'lossy.c',
  objects: gov_command.extract_all_objects(recursive: false),
  link_with: command_main,
  dependencies: gov_command_parts_dep)

# The paths are compiled in because the device environments are shared with the other suites.
command_test_paths = {
  'GOV_COMMAND': gov_command.full_path(),
  'GOV_LOSSY_COMMAND': lossy_command.full_path(),
  'GOV_TRACES': meson.project_source_root() / 'tests' / 'traces',
}
command_test_args = []
foreach name, path : command_test_paths
  command_test_args += '-D@0@="@1@"'.format(name, path)
endforeach

command_tests = executable('test-command',
  'cut_log.cpp',
  'main.cpp',
  'mixed_log.cpp',
  'numbers.cpp',
  'plan.cpp',
  'program.cpp',
  'replay.cpp',
  'support.cpp',
  'table.cpp',
  'trace.cpp',
  'verifier.cpp',
  cpp_args: command_test_args,
  override_options: untimed,
  dependencies: [gov_command_parts_dep, cmocka_dep])

test('command-input', command_tests,
  args: 'input',
  # The python suite runs the command with the converter of snapshots, and this one without.
  env: {'CUDA_VISIBLE_DEVICES': '-1', 'GOV_PYTHON': '/no/such/python'},
  depends: gov_command,
  suite: ['command', 'host'],
  timeout: 120)

test('command-plan', command_tests,
  args: 'plan',
  depends: gov_command,
  suite: ['plan', 'command', 'host'],
  timeout: 120)

device_tests += {
  'name': 'command-replay',
  'program': command_tests,
  'suite': 'command',
  'args': 'replay',
  'depends': [gov_command, lossy_command],
  'priority': 10,
}
