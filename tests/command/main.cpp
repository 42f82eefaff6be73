// With "input" or "plan", tests that need no device; with "replay", those on GOV_TEST_DEVICE.
#include "device.hpp"
#include "support.hpp"

#include <cstdio>
#include <exception>
#include <string_view>

#include "check.hpp"

namespace {

constexpr int exit_skipped = 77;

int run_device_tests() {
  if (gov::test::from_environment("GOV_TEST_DEVICE") == "cuda") {
    const std::string reason = gov::cli::list_devices().no_gpu_reason;
    if (!reason.empty()) {
      std::printf("*** THE GPU TESTS OF THE COMMAND DID NOT RUN: %s ***\n", reason.c_str());
      return exit_skipped;
    }
  }
  return run_verifier_tests() + run_replay_tests() == 0 ? 0 : 1;
}

int run_input_tests() {
  const int failures = run_number_tests() + run_table_tests() + run_trace_tests() +
                       run_cut_log_tests() + run_mixed_log_tests() + run_program_tests();
  return failures == 0 ? 0 : 1;
}

} // namespace

int main(int argc, char **argv) try {
  const std::string_view part = argc == 2 ? argv[1] : "";
  if (part == "replay")
    return run_device_tests();
  if (part == "plan")
    return run_plan_tests() == 0 ? 0 : 1;
  if (part == "input")
    return run_input_tests();
  std::fputs("Usage: test-command input|plan|replay\n", stderr);
  return 2;
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
