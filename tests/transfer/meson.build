transfer_programs = {
  'transfer': executable('test-transfer',
    'batches.c',
    'between_devices.c',
    'buffers.c',
    'checks.c',
    'completions.c',
    'pageable.c',
    'pinned.c',
    'scene.c',
    override_options: no_unity,
    dependencies: support_dep),
  'transfer-warm': executable('test-transfer-warm', 'scene.c', 'warm.c', counted_malloc,
    dependencies: support_dep, export_dynamic: true),
}

foreach name, program : transfer_programs
  device_tests += {'name': name, 'program': program, 'suite': 'transfer'}
endforeach
