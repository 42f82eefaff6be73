example_tests = executable('test-examples', 'examples.c',
  c_args: '-DEXAMPLES="@0@"'.format(fs.parent(first_example.full_path())),
  dependencies: support_dep)

foreach device, environment : test_devices
  test('examples-' + device, example_tests,
    env: environment,
    depends: [first_example, eager_example, test_drivers[device]],
    suite: ['examples', device])
endforeach
