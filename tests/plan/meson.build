plan_programs = {
  'plan': executable('test-plan',
    'bad_input.c',
    'failures.c',
    'injection.c',
    'lifetime.c',
    'memory.c',
    'model.c',
    'runs.c',
    override_options: no_unity,
    dependencies: support_dep),
  'plan-warm': executable('test-plan-warm', 'warm.c', counted_malloc,
    dependencies: [support_dep, encoder_dep], export_dynamic: true),
}

foreach name, program : plan_programs
  device_tests += {'name': name, 'program': program, 'suite': 'plan'}
endforeach
