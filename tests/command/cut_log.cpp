// Logs that end where their program crashed, or where a copy stopped.
#include "input/lines.hpp"
#include "input/notes.hpp"
#include "input/trace.hpp"
#include "support.hpp"
#include "text.hpp"

#include "check.hpp"

namespace {

using namespace gov::cli;
using namespace gov::test;

constexpr const char *whole_rows = "Thread,Time,Action,Pointer,Size,Stream\n"
                                   "9,08:00:00.000001,allocate,0x7f00,4096,0x55a0\n";
constexpr const char *last_row = "9,08:00:00.000002,allocate,0x8f00,1000,0x55a0";

Trace trace_in(const std::string &contents) { return read_trace(TempFile(contents).path()); }

void assert_cut_after_one_row(const std::string &contents) {
  assert_string_equal(steps_of(contents).c_str(), "+4096@0 -4096@0");
  const Trace trace = trace_in(contents);
  assert_int_equal(trace.cut_line, 3);
  assert_int_equal(trace.other_lines.count, 0);
}

void a_last_row_that_is_cut_before_its_last_cell_is_left_out(void **) {
  const std::string row = last_row;
  for (std::size_t kept = 1; kept <= row.rfind(','); ++kept) {
    const std::string text = whole_rows + row.substr(0, kept);
    assert_cut_after_one_row(text);
    assert_cut_after_one_row(replaced(text, "\n", "\r\n"));
    assert_cut_after_one_row(gzip(text));
    assert_cut_after_one_row(utf16(u"\ufeff", text, false));
  }
}

void a_last_cell_that_cannot_be_read_is_left_out(void **) {
  assert_cut_after_one_row(log_of("allocate,0x1,4096,0\nallocate,0x2,8,0x"));
  for (const char *size : {"", "0x", "1 0", "1 04", "\"1,0"})
    assert_cut_after_one_row(concat("Action,Pointer,Size\nallocate,0x1,4096\nallocate,0x2,", size));
  for (const char *pointer : {"", "0", "0x"})
    assert_cut_after_one_row(
        concat("Action,Size,Pointer\nallocate,4096,0x1\nallocate,8,", pointer));
  assert_cut_after_one_row("Size,Pointer,Action\n4096,0x1,allocate\n8,0x2,all");
  assert_cut_after_one_row("Action,Pointer,Size,Tag\nallocate,0x1,4096,\nallocate,0x2,8,\"wei");
}

void a_last_row_that_lacks_only_its_tag_is_used(void **) {
  const TempFile file("Action,Pointer,Size,Stream,Tag\nallocate,0x1,4096,0,a\nallocate,0x2,8,0");
  TraceNotes notes;
  assert_int_equal(read_trace(LineReader(file.path()), notes).peak_live_bytes, 4104);
  assert_int_equal(read_trace(file.path()).peak_live_bytes, 4104);
}

void null_padding_or_half_a_character_ends_the_log(void **) {
  for (const std::size_t zeros : {1UL, 200'000UL}) {
    const std::string padding(zeros, '\0');
    assert_cut_after_one_row(whole_rows + padding);
    assert_cut_after_one_row(whole_rows + (last_row + padding));
    assert_cut_after_one_row(whole_rows + ("9,08:0" + padding) + '\n');
    assert_contains(refusal_of(whole_rows + padding + last_row), "FILE:3: this is not text");
  }
  for (const bool big_endian : {false, true}) {
    const std::string text = utf16(u"\ufeff", std::string(whole_rows) + last_row, big_endian);
    assert_cut_after_one_row(text.substr(0, text.size() - 1));
  }
}

void cut_gzip_gives_its_whole_rows_and_never_passes_for_the_whole(void **) {
  std::string rows = "Action,Pointer,Size\n";
  for (int row = 1; row <= 30; ++row)
    rows += concat("allocate,", row, ",1000\n");
  const std::string packed = gzip(rows);
  std::uint64_t most_rows = 0;
  for (std::size_t kept = 2; kept < packed.size(); ++kept) {
    const std::string part = packed.substr(0, kept);
    if (const std::string refusal = refusal_of(part); refusal != "accepted") {
      assert_contains(refusal, "FILE:1: the gzip data is cut short");
      continue;
    }
    const Trace trace = trace_in(part);
    assert_int_equal(trace.peak_live_bytes, trace.allocations * 1000);
    assert_int_equal(trace.cut_line, trace.allocations + 2);
    most_rows = trace.allocations;
  }
  assert_int_equal(most_rows, 30);
}

void a_whole_last_row_needs_no_line_end(void **) {
  for (const std::string &text : {
           std::string(whole_rows) + last_row,
           std::string("Action,Pointer,Size\nallocate,0x1,4096\nfree,0x1,4096"),
           std::string("Action,Pointer,Size\nallocate,0x1,4096\nallocate,0x2,\"10\""),
           std::string("Size,Pointer,Action\n4096,0x1,allocate\n10,0x2,allocate"),
           std::string("Action,Pointer,Size,Note\nallocate,0x1,8\nallocate,0x2,8,no"),
       }) {
    assert_string_equal(steps_of(text).c_str(), steps_of(text + '\n').c_str());
    assert_int_equal(trace_in(text).cut_line, 0);
    assert_true(trace_in(text).warnings.empty());
  }
}

void a_last_number_that_may_be_cut_is_used_with_a_warning(void **) {
  const Trace size = trace_in("Action,Pointer,Size\nallocate,0x1,4096\nallocate,0x2,10");
  assert_int_equal(size.peak_live_bytes, 4106);
  assert_int_equal(size.warnings.size(), 1);
  assert_int_equal(size.warnings[0].line, 3);
  assert_contains(size.warnings[0].text, "Size \"10\" may be cut short");
  for (const char *name : {"", "0", "0x55", "0x66"}) {
    const Trace stream = trace_in(log_of("allocate,0x1,8,0x55a0\nallocate,0x2,8,") + name);
    assert_int_equal(stream.allocations, 2);
    assert_int_equal(stream.warnings.size(), 1);
    assert_contains(stream.warnings[0].text, concat("Stream \"", name, "\" may be cut short"));
  }
}

void damage_that_a_cut_cannot_explain_is_refused(void **) {
  assert_contains(refusal_of(log_of("allocate,0x1,ten,0")), "FILE:2: Size \"ten\"");
  assert_contains(refusal_of(log_of("allocate,0x1,8,0,7")), "FILE:2: the row has 5 cells");
  assert_contains(refusal_of(log_of("allocate,0x1\nfree,0x")), "FILE:2: the row ends before");
}

} // namespace

int run_cut_log_tests() {
  const CMUnitTest cut_logs[] = {
      cmocka_unit_test(a_last_row_that_is_cut_before_its_last_cell_is_left_out),
      cmocka_unit_test(a_last_cell_that_cannot_be_read_is_left_out),
      cmocka_unit_test(a_last_row_that_lacks_only_its_tag_is_used),
      cmocka_unit_test(null_padding_or_half_a_character_ends_the_log),
      cmocka_unit_test(cut_gzip_gives_its_whole_rows_and_never_passes_for_the_whole),
      cmocka_unit_test(a_whole_last_row_needs_no_line_end),
      cmocka_unit_test(a_last_number_that_may_be_cut_is_used_with_a_warning),
      cmocka_unit_test(damage_that_a_cut_cannot_explain_is_refused),
  };
  return cmocka_run_group_tests(cut_logs, nullptr, nullptr);
}
