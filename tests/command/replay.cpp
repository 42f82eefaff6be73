// The built program, replaying on the device under test.
#include "support.hpp"
#include "text.hpp"

#include "check.hpp"

namespace {

using namespace gov::test;
using gov::cli::concat;

constexpr std::uint64_t MiB = 1 << 20;

struct ShippedTrace {
  const char *name;
  std::uint64_t allocations; // these two were counted with awk, not with the reader
  std::uint64_t peak_live_bytes;
};

ShippedTrace shipped[] = {
    {"bert-serve", 38970, 1400733396},   {"gnn-train", 16208, 9991143272},
    {"gpt2-train", 23321, 24136882844},  {"llama-generate", 38424, 2542589964},
    {"resnet-train", 15561, 4685113759},
};

Launch replay(const std::string &path, const std::string &limit = "0") {
  return {{"replay", path, "--device", test_device(), "--limit", limit, "--verify", "--json"}};
}

std::string path_of(const char *name) { return concat(GOV_TRACES, '/', name, ".csv.gz"); }

void assert_status(const Run &run, int status) {
  if (run.status != status)
    print_error("%s", run.errors.c_str());
  assert_int_equal(run.status, status);
}

void verifies_within_three_percent_of_its_peak(void **state) {
  const auto &trace = *static_cast<const ShippedTrace *>(*state);
  const std::uint64_t limit = trace.peak_live_bytes * 103 / 100;
  const Run result = run(replay(path_of(trace.name), concat(limit)));
  assert_status(result, 0);
  assert_int_equal(result.number("allocations"), trace.allocations);
  assert_int_equal(result.number("failed_allocations"), 0);
  assert_int_equal(result.number("verified_blocks"), trace.allocations);
  assert_int_equal(result.number("damaged_blocks"), 0);
  assert_int_equal(result.number("peak_live_bytes"), trace.peak_live_bytes);
  assert_in_range(result.number("peak_committed_bytes"), trace.peak_live_bytes, limit);
  assert_true(result.number("warm_ns_per_pair") > 0);
}

void a_refused_allocation_gives_status_1_and_the_replay_goes_on(void **) {
  const TempFile log(log_of(concat("allocate,0xa,", 40 * MiB, ",0\nallocate,0xb,", 40 * MiB,
                                   ",0\nfree,0xb,,0\nallocate,0xc,1,0\n")));
  const Run result = run(replay(log.path(), "64 MiB"));
  assert_status(result, 1);
  assert_contains(result.errors, log.path() + ":3: ");
  assert_int_equal(result.number("failed_allocations"), 1);
  assert_int_equal(result.number("verified_blocks"), 2);
  assert_int_equal(result.number("limit_bytes"), 64 * MiB);
}

void an_impossible_size_is_a_failed_allocation(void **) {
  const TempFile log(log_of("allocate,0xa,18446744073709551615,0\n"));
  assert_status(run(replay(log.path())), 1);
}

void tiny_blocks_and_frees_on_other_streams_verify(void **) {
  std::string rows;
  for (int bytes = 0; bytes < 200; ++bytes)
    rows += concat("allocate,0xa,", bytes, ',', bytes % 3, "\nfree,0xa,,", bytes % 2, '\n');
  const Run result = run(replay(TempFile(log_of(rows)).path()));
  assert_status(result, 0);
  assert_int_equal(result.number("verified_blocks"), 200);
}

void damage_gives_status_3(void **) {
  const TempFile log(log_of("allocate,0xa,0,0\nallocate,0xb,4096,0\n"));
  Launch launch = replay(log.path());
  launch.program = GOV_LOSSY_COMMAND;
  const Run result = run(launch);
  assert_status(result, 3);
  assert_contains(result.errors, log.path() + ":3: the block of 4096 bytes lost the stamp");
  assert_int_equal(result.number("damaged_blocks"), 1);
}

void info_describes_the_device(void **) {
  const auto json = run_gov({"info", "--json"}).json();
  int index = 0;
  while (json.at(concat("/devices/", index, "/device")) != concat('"', test_device(), '"'))
    ++index;
  const std::string device = concat("/devices/", index, '/');
  assert_contains(json.at(device + "capabilities/0"), "virtual_memory");
  assert_true(std::stoull(json.at(device + "granule_bytes")) > 0);
  assert_int_equal(json.at(device + "driver_version") == "null", test_device() == "host");
}

void a_gpu_past_the_last_is_bad_input(void **) {
  const Run result = run_gov({"replay", TempFile(log_of("")).path(), "--device", "cuda:999"});
  assert_status(result, 2);
  assert_contains(result.errors, "cannot use cuda:999");
}

// Mapped pages are in both figures, so their sum errs on the high side.
void the_largest_trace_takes_under_a_gibibyte(void **) {
  Launch launch = replay(path_of("gpt2-train"));
  launch.samples_shared_bytes = true;
  const Run result = run(launch);
  assert_status(result, 0);
  print_message("resident: %s; memory files: %s\n",
                gov::cli::format_bytes(result.peak_resident_bytes).c_str(),
                gov::cli::format_bytes(result.peak_shared_bytes).c_str());
  assert_true(result.peak_shared_bytes > 0);
  assert_in_range(result.peak_resident_bytes + result.peak_shared_bytes, 0, 1024 * MiB);
}

} // namespace

int run_replay_tests() {
  std::vector<CMUnitTest> tests = {
      cmocka_unit_test(a_refused_allocation_gives_status_1_and_the_replay_goes_on),
      cmocka_unit_test(an_impossible_size_is_a_failed_allocation),
      cmocka_unit_test(tiny_blocks_and_frees_on_other_streams_verify),
      cmocka_unit_test(damage_gives_status_3),
      cmocka_unit_test(info_describes_the_device),
      cmocka_unit_test(a_gpu_past_the_last_is_bad_input),
  };
  for (ShippedTrace &trace : shipped)
    tests.push_back(
        {trace.name, verifies_within_three_percent_of_its_peak, nullptr, nullptr, &trace});
  if (test_device() == "host")
    tests.push_back(cmocka_unit_test(the_largest_trace_takes_under_a_gibibyte));
  return _cmocka_run_group_tests("replay", tests.data(), tests.size(), nullptr, nullptr);
}
