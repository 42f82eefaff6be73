# The programs run on the wheel, so this needs nothing of the build. Its time includes making that.
test('programs', find_program('run'),
  env: test_devices['cuda'],
  suite: ['programs', 'cuda'],
  is_parallel: false,
  timeout: 1200)
