// Logs that share a file with the other output of their program.
#include "input/trace.hpp"
#include "support.hpp"
#include "text.hpp"

#include "check.hpp"

namespace {

using namespace gov::cli;
using namespace gov::test;

constexpr const char *header_line = "Thread,Time,Action,Pointer,Size,Stream\n";
constexpr const char *allocate_line = "9,08:00:00.000001,allocate,0x7f00,4096,0x2\n";
constexpr const char *free_line = "9,08:00:00.000002,free,0x7f00,4096,0x3\n";

std::string between_rows(const std::string &line) {
  return concat(header_line, allocate_line, line, '\n', free_line);
}

void assert_both_rows_and(const std::string &contents, std::uint64_t other_lines) {
  assert_string_equal(steps_of(contents).c_str(), "+4096@0 -4096@1");
  assert_int_equal(read_trace(TempFile(contents).path()).other_lines.count, other_lines);
}

void other_lines_are_skipped_and_counted_wherever_they_are(void **) {
  for (const char *line : {
           "08:00:01 INFO worker: step 3 done",
           "2026-03-04 08:00:01,250 WARN could not allocate 8 bytes, free 0x7f00, retrying",
           "hosts: a, b, c, d, e, f",
           "tensor([1, 2, 3, 4, 5, 6])",
           "12,0.53",
           R"({"level": "info", "loss": 0.25, "ops": ["allocate", "free"]})",
           "the query was, \"select 1",
           "\tat org.example.Task.run(Task.java:12)",
           "[  4242][08:00:01:000400][error ] [A][Stream 0x2][Upstream 512B][FAILURE]",
           "\x1b[32m 50%|#####     | 5/10 [00:01<00:01, 4.9it/s]",
       }) {
    const std::string other = concat(line, '\n');
    assert_both_rows_and(concat(other, between_rows(line), other), 3);
  }
  assert_both_rows_and(between_rows("step 1") + "all done", 2);
}

void any_amount_of_output_may_come_before_the_header(void **) {
  const std::string output = replaced(std::string(5000, '\n'), "\n", "loading\n\n# comment\n");
  assert_both_rows_and(concat(output, header_line, allocate_line, free_line), 5000);
}

void a_prefix_on_the_rows_changes_nothing(void **) {
  for (const char *prefix : {"[rank0]: ", "app-1  | ", "[1,0]<stdout>:", "08:00:01,250 INFO "}) {
    const std::string rows = concat(prefix, allocate_line, prefix, "step 1\n", prefix, free_line);
    assert_both_rows_and(concat(prefix, header_line, rows), 1);
    assert_both_rows_and(concat(header_line, rows), 1);
  }
}

void a_quote_in_other_output_swallows_no_row(void **) {
  const std::string quoted = "said, \"one\ntwo\nthree\"\nsaid, \"four\n";
  assert_both_rows_and(concat(header_line, quoted, allocate_line, quoted, free_line), 8);
  assert_both_rows_and(concat(header_line, "step 1\n\"a\nlong\nname\"",
                              std::string(allocate_line).substr(1), free_line),
                       1);
}

void a_damaged_row_is_not_taken_for_other_output(void **) {
  for (const char *row : {
           "9,08:00:00.0",
           "9,08:00:00.000003,allo",
           "9,08:00:00.000003,allocINFO step 3 done",
           "9,08:00:00.000003,allocate,0x8f",
           "9,08:00:00.000003,allocate,0x8f00,64,0x2INFO step 3 done",
           "9,08:00:00.000003,reserve,0x8f00,64,0x2",
           "9,,,8f00,64,2",
           "9,,fre,0x8f00,,",
           "ate,0x8f00,1 024",
           "ate,0x8f00,64,0x2",
           "00,64,0x2",
           "9;08:00:00.000003;allocate;0x8f00;64;0x2",
           "9,089,08:00:00.000004,allocate,0x9f00,64,0x2",
           "[a] 9,08:00:00.000003,allo[b] 9,08:00:00.000004,allocate,0x9f00,64,0x2",
           "Thread,Time,Action,Size,Pointer,Stream",
       })
    assert_contains(refusal_of(between_rows(row)), "FILE:3: ");
  assert_contains(refusal_of(log_of("INFO allocate,0x1,8,0\n")),
                  "FILE:2: Action \"INFO allocate\"");
}

} // namespace

int run_mixed_log_tests() {
  const CMUnitTest mixed_logs[] = {
      cmocka_unit_test(other_lines_are_skipped_and_counted_wherever_they_are),
      cmocka_unit_test(any_amount_of_output_may_come_before_the_header),
      cmocka_unit_test(a_prefix_on_the_rows_changes_nothing),
      cmocka_unit_test(a_quote_in_other_output_swallows_no_row),
      cmocka_unit_test(a_damaged_row_is_not_taken_for_other_output),
  };
  return cmocka_run_group_tests(mixed_logs, nullptr, nullptr);
}
