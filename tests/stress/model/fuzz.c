/* The model on a fuzzer's choices, on the fake driver unless GOV_TEST_DEVICE says otherwise. */
#include "model.h"

#include <unistd.h>

/* The harness, with its main function out of the way, and failures that the fuzzer sees. */
#define main harness_main
#define _exit(status) abort() /* NOLINT(bugprone-reserved-identifier) */
#include "harness.c"          /* NOLINT(bugprone-suspicious-include) */

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
  if (target == 0) {
    setenv("GOV_TEST_DEVICE", "fake", 0);
    choose_target();
    require_target("fuzz-model");
  }
  run_episode(bytes, count, 1000);
  return 0;
}
