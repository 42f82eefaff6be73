// `gov plan`, as a program.
#include "support.hpp"

#include <random>

#include "check.hpp"

namespace {

using namespace gov::test;

std::string table_of(const std::string &rows) { return "id,lower,upper,size\n" + rows; }

Run plan(const std::string &contents, std::vector<std::string> arguments = {}) {
  const TempFile file(contents);
  arguments.insert(arguments.begin(), {"plan", "-"});
  return run({.arguments = arguments, .input = file.path()});
}

// Mixed alignments keep the lower bound out of reach, and the search going.
std::string endless_table() {
  std::minstd_rand random(1); // NOLINT(bugprone-random-generator-seed): the same table each time
  std::string table = "id,lower,upper,size,alignment\n";
  for (unsigned long id = 0; id < 200; ++id) {
    const unsigned long lower = random() % 100;
    for (const unsigned long cell : {id, lower, lower + 1 + random() % 40, 1 + random() % 999})
      table += std::to_string(cell) + ',';
    table += std::to_string(1U << random() % 10) + '\n';
  }
  return table;
}

void assert_refused(const Run &run, const std::string &message) {
  assert_contains(run.errors, message);
  assert_int_equal(run.status, 2);
  assert_string_equal(run.output.c_str(), "");
}

void json_has_the_arena_the_bound_and_offsets_by_id(void **) {
  const Run run = plan(table_of("a,0,2,100\nb,1,3,50\nc,2,4,100\n"), {"--align", "1", "--json"});
  assert_int_equal(run.status, 0);
  assert_string_equal(run.errors.c_str(), "");
  std::string keys;
  for (const auto &[key, value] : run.json())
    keys += key;
  assert_string_equal(keys.c_str(), "/align/arena_bytes/buffers/effort_spent/file/format_version"
                                    "/lower_bound_bytes/offsets/a/offsets/b/offsets/c/warnings");
  assert_int_equal(run.number("arena_bytes"), 150);
  assert_int_equal(run.number("lower_bound_bytes"), 150);
  assert_int_equal(run.number("offsets/a"), run.number("offsets/c"));
  assert_int_equal(run.number("offsets/b"), run.number("offsets/a") == 0 ? 100 : 0);
}

void alignment_is_256_unless_a_flag_or_a_larger_cell_says_otherwise(void **) {
  const std::string rows = "a,0,1,10\nb,0,1,10\n";
  assert_contains(plan(table_of(rows)).output, "266 bytes (1.000 x lower bound)");
  assert_contains(plan(table_of(rows), {"--align", "1KiB"}).output, "1,034 bytes");
  const std::string own = "id,lower,upper,size,alignment\na,0,1,10,512\nb,0,1,10,512\nc,1,2,1,\n";
  assert_int_equal(plan(own, {"--json"}).number("arena_bytes"), 522);
}

void a_spreadsheets_file_gives_the_same_layout(void **) {
  const Run plain = plan(table_of("a,0,2,2048\nb,1,3,50\n"), {"--json"});
  const Run saved = plan(gzip("\xef\xbb\xbfModel 3\r\nSize (bytes);Upper;Lower;Name;Note\r\n"
                              "2 048;2,0;0;\"a\";x\r\n;;;;\r\n50;3;1; b ;\r\n"),
                         {"--json"});
  assert_int_equal(saved.status, 0);
  assert_string_equal(saved.output.c_str(), plain.output.c_str());
}

void a_bad_row_is_named_with_its_line_and_cause(void **) {
  const auto with = [](const std::string &row) { return plan(table_of("a,0,1,8\n" + row)); };
  assert_refused(with("a,1,2,8"), ":3: id \"a\" is also on line 2");
  assert_refused(with(",1,2,8"), ":3: id \"\" is empty");
  assert_refused(with("b,-1,2,8"), ":3: lower \"-1\" is negative");
  assert_refused(with("b,5,2,8"), ":3: upper \"2\" is before lower, 5");
  assert_refused(with("b,0,2,1.5"), ":3: size \"1.5\" is not a whole number");
  assert_refused(with("b,0,2,18446744073709551615"), "past 2^60");
  assert_refused(with("b,0,2,1152921504606846976"), "past 2^60");
  assert_refused(with("b,1,2,4\nTotal,1,3,12"), ":4: id \"Total\" has the sum of the sizes");
  assert_int_equal(with("b,1,2,4\ntotal,1,3,4").status, 0);
  assert_refused(with("b,0,2"), ":3: the row ends before its size");
  for (const std::string id : {"caf\xe9", "\x80", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"})
    assert_refused(with(id + ",0,2,8"), "is not UTF-8");
  assert_refused(plan("id,lower,upper,size,align\na,0,1,8,3"),
                 ":2: alignment \"3\" is not a power");
  assert_refused(plan("id,lower,end,size\n"), ":1: the header lacks upper");
  assert_refused(plan(""), ":1: the file is empty");
}

void odd_files_succeed_with_a_warning(void **) {
  const Run none = plan(table_of(""), {"--json"});
  assert_int_equal(none.status, 0);
  assert_contains(none.errors, "has no buffers");
  assert_contains(none.output, "\"offsets\": {}");
  const Run never = plan(table_of("a,0,9,8\nb,3,3,8\n"));
  assert_int_equal(never.status, 0);
  assert_contains(never.errors, ":3: lower equals upper");
  const Run comments = plan(table_of("# a, b\n# of heads,0,4,9\n\"# kept\",0,4,1\n"), {"--json"});
  assert_contains(comments.errors, ":3: skipped a comment");
  assert_int_equal(comments.number("buffers"), 1);
}

void a_column_that_the_layout_ignores_is_named(void **) {
  const auto with = [](const std::string &column, const std::string &cell) {
    return plan("id,lower,upper,size," + column + "\na,0,9,8,\nb,1,4,8," + cell + '\n', {"--json"});
  };
  for (const auto &[column, cell] : std::map<std::string, std::string>{
           {"offset", "0"}, {"Gaps", "2-3"}, {"hint", "64"}, {"memory space", "sram"}}) {
    const Run run = with(column, cell);
    assert_int_equal(run.status, 0);
    assert_contains(run.errors, ":3: the column \"" + column + "\" is ignored");
    assert_contains(run.json().at("/warnings/0"), column);
  }
  assert_string_equal(with("gaps", "").errors.c_str(), "");
  assert_string_equal(with("hint", "-1").errors.c_str(), "");
  assert_string_equal(with("Note", "weights").errors.c_str(), "");
}

// A layout that lacks a buffer is of no use, so a table is not read in part as a log is.
void a_table_that_is_cut_or_mixed_never_passes_for_the_whole(void **) {
  const std::string table = table_of("a,0,2,4096\nb,1,3,8192\n");
  const std::string packed = gzip(table);
  for (std::size_t kept = 2; kept < packed.size(); kept += 7)
    assert_refused(plan(packed.substr(0, kept)), "the gzip data is cut short");
  assert_refused(plan(table + std::string(8, '\0')), ":4: this is not text");
  assert_refused(plan(table + "done\n"), ":4: the row ends before its lower");
  const Run cut = plan(table.substr(0, table.size() - 3), {"--json"});
  assert_int_equal(cut.number("buffers"), 2);
  assert_contains(cut.errors, ":3: the last line has no line end, so its size \"81\" may be cut");
}

void bad_plan_arguments_give_status_2(void **) {
  const std::string table = table_of("a,0,1,8\n");
  for (const char *align : {"0", "3", "-4", "x"})
    assert_refused(plan(table, {"--align", align}), "--align \"");
  for (const char *seconds : {"-1", "nan", "inf", "1e999", "1,5", "5s"})
    assert_refused(plan(table, {"--seconds", seconds}), "--seconds \"");
  assert_refused(plan(table, {"--effort", "lots"}), "--effort \"lots\"");
  assert_refused(plan(table, {"--svg", "/"}), "--svg /: cannot open");
  const TempFile file(table);
  assert_refused(run_gov({"plan", file.path(), "--svg", file.path()}), "is the input file");
  assert_refused(run({.arguments = {"plan", "-", "--svg", file.path()}, .input = file.path()}),
                 "is the input file");
  assert_refused(plan(table, {"--svg", "-", "--json"}), "standard output");
  assert_true(file.contents() == table);
  assert_refused(run_gov({"plan", file.path() + "x"}), "x: cannot open");
}

void a_picture_that_cannot_be_written_gives_status_3(void **) {
  const Run run = plan(table_of("a,0,1,8\n"), {"--svg", "/dev/full"});
  assert_contains(run.errors, "cannot write to /dev/full: No space left");
  assert_int_equal(run.status, 3);
}

void a_picture_replaces_an_earlier_one_whole_or_not_at_all(void **) {
  const TempFile table(table_of("a,0,1,8\n"));
  const TempFile picture("earlier", ".svg");
  const Run cut = run({{"-c", R"(trap "" XFSZ; ulimit -f 1; exec "$0" plan "$1" --svg "$2")",
                        GOV_COMMAND, table.path(), picture.path()},
                       "/bin/sh"});
  assert_contains(cut.errors, "File too large");
  assert_true(cut.status == 3 && picture.contents() == "earlier");
  assert_int_equal(run_gov({"plan", table.path(), "--svg", picture.path()}).status, 0);
  assert_true(picture.contents() == run_gov({"plan", table.path(), "--svg", "-"}).output);
}

void ids_stay_text_in_json_and_in_the_picture(void **) {
  const TempFile picture("", ".svg");
  const Run run =
      plan(table_of("007,0,1,8\n7,1,2,8\n\"<b>&\"\"\u00e9\",2,3,8\nx\x01\xef\xbf\xbf,3,4,8\n"),
           {"--json", "--svg", picture.path()});
  for (const std::string id : {"007", "7", "<b>&\"\u00e9", "x\x01\xef\xbf\xbf"})
    assert_int_equal(run.number("offsets/" + id), 0);
  assert_contains(picture.contents(), "<title>&#60;b&#62;&#38;\"\u00e9: 8 bytes at 0, from 2 to 3");
  assert_contains(picture.contents(), "<title>x\ufffd\ufffd: ");
  assert_true(picture.contents().find("<b>") == std::string::npos);
}

void the_picture_has_time_across_and_offsets_upwards(void **) {
  const TempFile picture("", ".svg");
  plan(table_of("low,10,30,768\nhigh,20,30,256\nfirst,10,20,1\n"), {"--svg", picture.path()});
  assert_contains(picture.contents(),
                  R"(x="90.000" y="214.000" width="1080.000" height="450.000")");
  assert_contains(picture.contents(), R"(x="630.000" y="64.000" width="540.000" height="150.000")");
}

void the_effort_spent_repeats_a_run_that_the_clock_ended(void **) {
  const Run timed = plan(endless_table(), {"--json", "--align", "1", "--seconds", "0.05",
                                           "--effort", "18446744073709551615"});
  const std::string effort = std::to_string(timed.number("effort_spent"));
  assert_contains(timed.errors, "--effort " + effort + " in place of --seconds");
  const Run counted = plan(endless_table(), {"--json", "--align", "1", "--effort", effort});
  assert_string_equal(counted.output.c_str(), timed.output.c_str());
  assert_string_equal(counted.errors.c_str(), "");
}

void seconds_bound_the_effort(void **) {
  const auto spent = [](const char *seconds) {
    return plan(endless_table(), {"--json", "--align", "1", "--seconds", seconds})
        .number("effort_spent");
  };
  assert_int_equal(spent("0"), 0);
  assert_true(spent("0.01") <= 4'000'000);
}

} // namespace

int run_plan_tests() {
  const CMUnitTest plans[] = {
      cmocka_unit_test(json_has_the_arena_the_bound_and_offsets_by_id),
      cmocka_unit_test(alignment_is_256_unless_a_flag_or_a_larger_cell_says_otherwise),
      cmocka_unit_test(a_spreadsheets_file_gives_the_same_layout),
      cmocka_unit_test(a_bad_row_is_named_with_its_line_and_cause),
      cmocka_unit_test(odd_files_succeed_with_a_warning),
      cmocka_unit_test(a_column_that_the_layout_ignores_is_named),
      cmocka_unit_test(a_table_that_is_cut_or_mixed_never_passes_for_the_whole),
      cmocka_unit_test(bad_plan_arguments_give_status_2),
      cmocka_unit_test(a_picture_that_cannot_be_written_gives_status_3),
      cmocka_unit_test(a_picture_replaces_an_earlier_one_whole_or_not_at_all),
      cmocka_unit_test(ids_stay_text_in_json_and_in_the_picture),
      cmocka_unit_test(the_picture_has_time_across_and_offsets_upwards),
      cmocka_unit_test(the_effort_spent_repeats_a_run_that_the_clock_ended),
      cmocka_unit_test(seconds_bound_the_effort),
  };
  return cmocka_run_group_tests(plans, nullptr, nullptr);
}
