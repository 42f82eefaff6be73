example_tests = executable('test-examples', 'examples.c',
  c_args: [
    '-DEXAMPLES="@0@"'.format(fs.parent(first_example.full_path())),
    '-DSOURCES="@0@"'.format(meson.project_source_root()),
  ],
  dependencies: support_dep)

foreach device, environment : test_devices
  test('examples-' + device, example_tests,
    env: environment,
    depends: [first_example, eager_example, batch_example, serve_example, encoder_example,
      test_drivers[device]],
    suite: ['examples', device])
endforeach
