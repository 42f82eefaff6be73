# Defines gov_command and gov_command_parts_dep if the command is built: test with is_variable().
command_deps = []
foreach name : ['CLI11', 'nlohmann_json', 'zlib']
  command_deps += dependency(name, required: get_option('command'), include_type: 'system')
endforeach
foreach dep : command_deps
  if not dep.found()
    subdir_done()
  endif
endforeach

subdir('cli')
