cmocka_dep = dependency('cmocka', required: get_option('tests'))
if not cmocka_dep.found()
  subdir_done()
endif

subdir('fake')

# The same binaries run on each of these. A test's suites are its own and its device.
test_devices = {
  'host': environment({'GOV_TEST_DEVICE': 'host'}),
  'fake': environment({'GOV_TEST_DEVICE': 'fake', 'LD_LIBRARY_PATH': fake_driver_dir}),
  'cuda': environment({'GOV_TEST_DEVICE': 'cuda'}),
}
# Meson puts a library that a test depends on into its search path, so only these may name the fake.
test_drivers = {'host': [], 'fake': [fake_driver], 'cuda': []}

subdir('support')
subdir('unit')
subdir('conformance')
subdir('provider')
subdir('transfer')
subdir('governor')
subdir('layout')
subdir('plan')
subdir('stress')
subdir('examples')
subdir('abi')
subdir('go')
subdir('install')
subdir('rust')
subdir('python')
subdir('onnxruntime')
# The command starts no thread of its own.
if get_option('b_sanitize') != 'thread'
  subdir('command')
  subdir('page')
endif
if get_option('b_sanitize') == 'none'
  subdir('bench')
endif
