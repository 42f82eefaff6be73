# One list of facts about the driver, which the real one and the fake must both pass.
conformance_tests = executable('test-conformance',
  'capture.c', 'contexts.c', 'memory.c', 'pinned.c', 'quirks.c', 'streams.c',
  override_options: no_unity,
  dependencies: support_dep)

device_tests += {
  'name': 'conformance',
  'program': conformance_tests,
  'suite': 'conformance',
  'devices': ['fake', 'cuda'],
}
