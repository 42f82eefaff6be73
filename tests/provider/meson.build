provider_programs = {
  'provider': executable('test-provider',
    'addresses.c',
    'bad_input.c',
    'basics.c',
    'brief_streams.c',
    'capture.c',
    'capture_lifetimes.c',
    'capture_scene.c',
    'contexts.c',
    'drivers.c',
    'faults.c',
    'footprint.c',
    'injection.c',
    'lifetime.c',
    'ordering.c',
    'pipelines.c',
    'process.c',
    'splices.c',
    'streams.c',
    'threads.c',
    override_options: no_unity,
    dependencies: support_dep),
  'warm': executable('test-warm', 'warm.c', counted_malloc,
    dependencies: support_dep, export_dynamic: true),
}

foreach name, program : provider_programs
  device_tests += {'name': name, 'program': program, 'suite': 'provider'}
endforeach
