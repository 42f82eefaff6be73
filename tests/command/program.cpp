// The built program's arguments, output and exit status. Meson hides any GPU from these tests.
#include "support.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "check.hpp"

namespace {

using namespace gov::test;

std::string small_log() { return log_of("allocate,0xa,1000,0\nallocate,0xb,24,1\nfree,0xa,,0\n"); }

std::string keys_of(const Run &run) {
  std::string keys;
  for (const auto &[key, value] : run.json())
    keys += key;
  return keys;
}

void assert_bad_input(const std::vector<std::string> &arguments, const std::string &message) {
  const Run run = run_gov(arguments);
  assert_contains(run.errors, message);
  assert_int_equal(run.status, 2);
  assert_string_equal(run.output.c_str(), "");
}

void help_and_version_succeed(void **) {
  const Run help = run_gov({"replay", "--help"});
  assert_int_equal(help.status, 0);
  assert_contains(help.output, "--verify");
  assert_contains(run_gov({"--version"}).output, "gov 1.");
}

void bad_arguments_give_status_2(void **) {
  const TempFile log(small_log());
  assert_bad_input({}, "replay");
  assert_bad_input({"repaly"}, "repaly");
  assert_bad_input({"replay"}, "TRACE");
  assert_bad_input({"replay", log.path(), "--fast"}, "--fast");
  assert_bad_input({"replay", log.path(), "--limit", "8X"}, "--limit \"8X\" is not a size");
  assert_int_equal(run_gov({"replay", log.path(), "--device", "host", "--limit", "None"}).status,
                   0);
  for (const char *device : {"gpu", "cuda:", "cuda:-1", "cuda:0x", "cuda:4294967296"})
    assert_bad_input({"replay", log.path(), "--device", device}, "write host or cuda:N");
}

void bad_files_give_status_2(void **) {
  const TempFile log(log_of("allocate,0xa,ten,0\n"));
  assert_bad_input({"replay", log.path(), "--json"}, log.path() + ":2: Size \"ten\"");
  assert_bad_input({"replay", log.path() + "x"}, log.path() + "x: cannot open: No such file");
  assert_bad_input({"replay", "/"}, "/: cannot read: Is a directory");
}

void without_a_gpu_replay_does_not_fall_back(void **) {
  const TempFile log(small_log());
  assert_bad_input({"replay", log.path()}, "cannot use cuda:0");
  assert_bad_input({"replay", log.path()}, "--device host");
}

void without_a_gpu_info_says_why(void **) {
  const Run table = run_gov({"info"});
  assert_int_equal(table.status, 0);
  assert_contains(table.output, "No GPU: ");
  const auto json = run_gov({"info", "--json"}).json();
  assert_contains(json.at("/no_gpu_reason"), "driver");
  assert_contains(json.at("/devices/0/device"), "host");
}

void the_json_keys_are_frozen(void **) {
  const TempFile log(small_log());
  assert_string_equal(
      keys_of(run_gov({"replay", log.path(), "--device", "host", "--json"})).c_str(),
      "/allocations/cut_line/damaged_blocks/device/failed_allocations/first_failure"
      "/first_pass_seconds/format_version/limit_bytes/live_blocks_at_end/logged_failures"
      "/missing_frees/other_lines/pages_moved/peak_committed_bytes/peak_live_bytes/streams/trace"
      "/unknown_frees/verified_blocks/warm_ns_per_pair/warm_pages_moved/warnings");
  const std::string info = keys_of(run_gov({"info", "--json"}));
  for (const char *key :
       {"/abi_version", "/format_version", "/version", "/0/name", "/0/total_bytes",
        "/0/granule_bytes", "/0/driver_version", "/0/compute_capability", "/0/capabilities"})
    assert_contains(info, key);
}

void a_name_that_is_not_utf8_still_gives_json(void **) {
  const TempFile log(small_log(), "caf\xe9.csv");
  const Run run = run_gov({"replay", log.path(), "--device", "host", "--json"});
  assert_int_equal(run.status, 0);
  assert_contains(run.json().at("/trace"), "caf\ufffd.csv");
}

void a_log_can_come_on_standard_input(void **) {
  const TempFile log(gzip(small_log()));
  const Run table = run({.arguments = {"replay", "-", "--device", "host"}, .input = log.path()});
  assert_int_equal(table.status, 0);
  assert_contains(table.output, "2 on 2 streams");
  assert_contains(table.output, "1.00 KiB");
  assert_string_equal(table.errors.c_str(), "");
}

void odd_rows_are_warned_of_and_counted(void **) {
  const TempFile log(log_of("free,0x1,8,0\nfree,0x2,8,0\nallocate failure,(nil),8,0\n"));
  const Run run = run_gov({"replay", log.path(), "--device", "host", "--json", "--verify"});
  assert_int_equal(run.status, 0);
  assert_contains(run.errors, log.path() + ":2: skipped a free of an unknown pointer");
  assert_contains(run.errors, "has no allocations");
  assert_int_equal(run.number("unknown_frees"), 2);
  assert_int_equal(run.number("logged_failures"), 1);
  assert_int_equal(run.number("warm_ns_per_pair"), 0);
}

Run replay_as_json(const std::string &contents) {
  const TempFile log(contents);
  return run({.arguments = {"replay", "-", "--device", "host", "--json"}, .input = log.path()});
}

void what_a_replay_leaves_out_is_on_standard_error_and_in_json(void **) {
  const Run run = replay_as_json("starting\n" + small_log() + "step 1\nallocate,0x");
  assert_int_equal(run.status, 0);
  assert_int_equal(run.number("allocations"), 2);
  assert_int_equal(run.number("other_lines"), 2);
  assert_int_equal(run.number("cut_line"), 7);
  const std::string other = "input:1: skipped a line that is not part of the log (2 in all)";
  const std::string cut = "input:7: the log is cut short here";
  assert_contains(run.errors, other);
  assert_contains(run.errors, cut);
  assert_contains(run.json().at("/warnings/0"), other);
  assert_contains(run.json().at("/warnings/1"), cut);
}

void a_column_that_would_change_a_replay_is_named(void **) {
  const auto errors = [](const std::string &column, const char *first, const char *second) {
    return replay_as_json("Action,Pointer,Size," + column + "\nallocate,0xa,8," + first +
                          "\nallocate,0xb,8," + second + '\n')
        .errors;
  };
  for (const std::string column : {"Device", "PID", "rank"}) {
    assert_contains(errors(column, "0", "1"), ":3: the column \"" + column + "\" is ignored");
    assert_string_equal(errors(column, "1", "1").c_str(), "");
  }
  assert_contains(errors("Alignment", "", "4096"), ":3: the column \"Alignment\" is ignored");
  assert_contains(errors("Unit", "MiB", "MiB"), ":2: the column \"Unit\" is ignored");
  assert_string_equal(errors("Thread", "1", "2").c_str(), "");
}

void assert_every_command_refuses(const std::string &contents, const std::string &format,
                                  const std::string &way_forward) {
  for (const std::string &packed : {contents, gzip(contents)}) {
    const TempFile file(packed);
    for (const std::string &words : {format, way_forward}) {
      assert_bad_input({"replay", file.path()}, words);
      assert_bad_input({"report", file.path(), "-o", "-"}, words);
      assert_bad_input({"plan", file.path()}, words);
    }
  }
}

void a_pickle_of_any_protocol_is_named(void **) {
  using namespace std::string_literals;
  // How {"segments": []} starts in protocols 0 to 5, and then in the archive of torch.save.
  for (const std::string &start :
       {"(dp0\nVsegments\np1\n(lp2\ns."s, "}q\0X\10\0\0\0segments"s, "\x80\2}q\0X\10"s,
        "\x80\3}q\0X\10"s, "\x80\4\x95\21\0\0\0\0\0\0\0}"s, "\x80\5\x95\21\0\0\0\0\0\0\0}"s,
        "PK\3\4"s + std::string(22, '\0') + "\15\0\0\0dump/data.pkl\x80\2"s})
    assert_every_command_refuses(start, "pickle, such as PyTorch's memory snapshot", "trace=");
}

void a_debug_log_or_a_summary_is_named(void **) {
  for (const char *line :
       {"[  4242][09:30:00:000017][info  ] ----- RMM LOG BEGIN [PTDS DISABLED] -----\n",
        "starting\n[  4242][09:30:01:000400][error ] [A][Stream 0x2][Upstream 512B][FAILURE]\n"})
    assert_every_command_refuses(line, "RMM's debug log", "logging_resource_adaptor");
  assert_every_command_refuses("|  PyTorch CUDA memory summary, device ID 0  |\n",
                               "PyTorch's memory summary", "trace=");
  const TempFile report(R"({"format": "gov-report", "format_version": 1})");
  assert_bad_input({"replay", report.path()}, "this is a JSON report");
}

void a_terminal_shows_progress(void **) {
  const TempFile log(small_log());
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  assert_true(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
  const Run result =
      run({.arguments = {"replay", log.path(), "--device", "host"}, .errors = ptsname(terminal)});
  std::string shown;
  std::array<char, 256> chunk{};
  for (ssize_t got = 0; (got = read(terminal, chunk.data(), chunk.size())) > 0;)
    shown.append(chunk.data(), static_cast<std::size_t>(got));
  close(terminal);
  assert_int_equal(result.status, 0);
  assert_contains(shown, "pass 4 of 4: 100%");
}

void output_that_cannot_be_written_is_an_error(void **) {
  const Run result = run({.arguments = {"info"}, .output = "/dev/full"});
  assert_int_equal(result.status, 3);
  assert_contains(result.errors, "cannot write");
}

} // namespace

int run_program_tests() {
  const CMUnitTest program[] = {
      cmocka_unit_test(help_and_version_succeed),
      cmocka_unit_test(bad_arguments_give_status_2),
      cmocka_unit_test(bad_files_give_status_2),
      cmocka_unit_test(without_a_gpu_replay_does_not_fall_back),
      cmocka_unit_test(without_a_gpu_info_says_why),
      cmocka_unit_test(the_json_keys_are_frozen),
      cmocka_unit_test(a_name_that_is_not_utf8_still_gives_json),
      cmocka_unit_test(a_log_can_come_on_standard_input),
      cmocka_unit_test(odd_rows_are_warned_of_and_counted),
      cmocka_unit_test(what_a_replay_leaves_out_is_on_standard_error_and_in_json),
      cmocka_unit_test(a_column_that_would_change_a_replay_is_named),
      cmocka_unit_test(a_pickle_of_any_protocol_is_named),
      cmocka_unit_test(a_debug_log_or_a_summary_is_named),
      cmocka_unit_test(a_terminal_shows_progress),
      cmocka_unit_test(output_that_cannot_be_written_is_an_error),
  };
  return cmocka_run_group_tests(program, nullptr, nullptr);
}
