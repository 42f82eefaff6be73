test('layout',
  executable('test-layout', 'bad_input.c', 'problems.c', 'quality.c',
    override_options: no_unity, dependencies: support_dep),
  env: test_devices['host'],
  suite: ['plan', 'host'],
  timeout: 120)
