# One list of facts about the driver, which the real one and the fake must both pass.
conformance_tests = executable('test-conformance', 'capture.c', 'memory.c', 'pinned.c', 'streams.c',
  override_options: no_unity,
  dependencies: support_dep)

foreach device : ['fake', 'cuda']
  test('conformance-' + device, conformance_tests,
    env: test_devices[device],
    depends: test_drivers[device],
    suite: ['conformance', device],
    timeout: 120)
endforeach
