// What the rows of a log mean.
#include "input/trace.hpp"
#include "support.hpp"
#include "text.hpp"

#include "check.hpp"

namespace {

using namespace gov::cli;
using namespace gov::test;

Trace trace_of(const std::string &rows) { return read_trace(TempFile(log_of(rows)).path()); }

#define assert_steps(rows, expected) assert_string_equal(steps_of(log_of(rows)).c_str(), expected)

void slots_are_reused_and_the_peak_is_exact(void **) {
  const Trace trace = trace_of("allocate,0xa,100,0\nallocate,0xb,20,0\nfree,0xa,100,0\n"
                               "allocate,0xc,3,0\n");
  assert_int_equal(trace.allocations, 3);
  assert_int_equal(trace.peak_live_bytes, 120);
  assert_int_equal(trace.slots, 2);
  assert_int_equal(trace.steps[3].slot, trace.steps[0].slot);
  assert_int_equal(trace.never_freed, 2);
}

void what_is_left_is_freed_in_order_on_its_own_stream(void **) {
  assert_steps("allocate,0xc,1,0x50\nallocate,0xa,2,0x40\nallocate,0xb,3,0x50\n",
               "+1@0 +2@1 +3@0 -1@0 -2@1 -3@0");
}

void a_free_takes_the_size_of_its_allocation(void **) {
  for (const char *size : {"", "0", "256"})
    assert_steps(concat("allocate,0xa,100,0\nfree,0xa,", size, ",0\n"), "+100@0 -100@0");
}

void a_free_of_an_unknown_pointer_is_counted(void **) {
  const std::string rows = "free,0xb,8,0x9\nallocate,0xa,8,0\nfree,0xa,8,0\nfree,0xa,8,0\n";
  assert_steps(rows, "+8@0 -8@0");
  assert_int_equal(trace_of(rows).unknown_frees.count, 2);
  assert_int_equal(trace_of(rows).unknown_frees.first_line, 2);
}

void a_pointer_allocated_twice_was_freed_in_between(void **) {
  const std::string rows = "allocate,0xa,8,0\nallocate,0xa,5,1\nfree,0xa,5,1\n";
  assert_steps(rows, "+8@0 -8@0 +5@1 -5@1");
  assert_int_equal(trace_of(rows).missing_frees.count, 1);
  assert_int_equal(trace_of(rows).missing_frees.first_line, 3);
  assert_int_equal(trace_of(rows).peak_live_bytes, 8);
}

void a_logged_failure_is_counted_and_not_replayed(void **) {
  const Trace trace = trace_of("allocate failure,(nil),99999999999999,0\n");
  assert_true(trace.steps.empty());
  assert_int_equal(trace.logged_failures.count, 1);
}

void empty_blocks_share_the_null_pointer(void **) {
  const std::string rows = "allocate,(nil),0,0\nallocate,0x0,0,0\nfree,(nil),0,0\n";
  assert_steps(rows, "+0@0 -0@0 +0@0 -0@0");
  assert_int_equal(trace_of(rows).unknown_frees.count + trace_of(rows).missing_frees.count, 0);
}

void a_bad_cell_is_named_with_its_line_and_fix(void **) {
  assert_contains(refusal_of(log_of("\nrealloc,0xa,8,0\n")),
                  "FILE:3: Action \"realloc\" is not allocate, free or allocate failure");
  assert_contains(refusal_of(log_of("allocate,0xa,1.05E+06,0\n")),
                  "FILE:2: Size \"1.05E+06\" is in scientific notation");
  assert_contains(refusal_of("Action;Pointer;Size\nallocate;0xa;1,024\n"),
                  "FILE:2: Size \"1,024\" could be a fraction or thousands");
  assert_contains(refusal_of(log_of("free,0xa,lots,0\n")), "FILE:2: Size \"lots\"");
  assert_contains(refusal_of(log_of("free,,8,0\n")), "FILE:2: Pointer \"\" is empty");
  assert_contains(refusal_of(log_of("allocate,0xa,8,main\n")), "FILE:2: Stream \"main\"");
  assert_contains(refusal_of(log_of("allocate,(nil),8,0\n")), "FILE:2: Pointer \"(nil)\" is null");
}

void counts_cannot_overflow(void **) {
  assert_contains(refusal_of(log_of("allocate,0xa,18446744073709551615,0\nallocate,0xb,1,0\n")),
                  "FILE:3: Size \"1\" takes the live bytes past 64 bits");
  std::string rows;
  for (std::size_t i = 1; i <= max_trace_streams; ++i)
    rows += concat("allocate,", i, ",8,", i, '\n');
  assert_int_equal(trace_of(rows).streams, max_trace_streams);
  assert_contains(refusal_of(log_of(rows + "allocate,0xa,8,0\n")), "limit of 4096 streams");
}

} // namespace

int run_trace_tests() {
  const CMUnitTest traces[] = {
      cmocka_unit_test(slots_are_reused_and_the_peak_is_exact),
      cmocka_unit_test(what_is_left_is_freed_in_order_on_its_own_stream),
      cmocka_unit_test(a_free_takes_the_size_of_its_allocation),
      cmocka_unit_test(a_free_of_an_unknown_pointer_is_counted),
      cmocka_unit_test(a_pointer_allocated_twice_was_freed_in_between),
      cmocka_unit_test(a_logged_failure_is_counted_and_not_replayed),
      cmocka_unit_test(empty_blocks_share_the_null_pointer),
      cmocka_unit_test(a_bad_cell_is_named_with_its_line_and_fix),
      cmocka_unit_test(counts_cannot_overflow),
  };
  return cmocka_run_group_tests(traces, nullptr, nullptr);
}
