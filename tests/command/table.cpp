// The forms that a file comes in, seen through the trace reader.
#include "input/lines.hpp"
#include "support.hpp"

#include <random>

#include "check.hpp"

namespace {

using namespace gov::test;
using gov::cli::max_line_bytes;

constexpr const char *clean = "Thread,Time,Action,Pointer,Size,Stream\n"
                              "1,00:00:00.000005,allocate,0x7f00,4096,0x0\n"
                              "1,00:00:00.000006,allocate,0x8f00,100,0xa0\n"
                              "1,00:00:00.000007,free,0x7f00,4096,0xa0\n";

#define assert_same_as_clean(contents)                                                             \
  assert_string_equal(steps_of(contents).c_str(), "+4096@0 +100@1 -4096@1 -100@1")

void any_encoding_and_line_end_is_read(void **) {
  assert_same_as_clean(clean);
  assert_same_as_clean("\xef\xbb\xbf" + log_of("allocate,1,4096,0\nallocate,2,100,a\nfree,1,,a"));
  assert_same_as_clean(replaced(clean, "\n", "\r\n"));
  assert_same_as_clean(replaced(clean, "\n", "\r"));
  for (const bool big_endian : {false, true}) {
    assert_same_as_clean(utf16(u"\ufeff\u010a \u65e5\u00e9\n", clean, big_endian));
    assert_same_as_clean(utf16(u"", clean, big_endian));
  }
}

void utf16_is_decoded_across_reads_and_past_lone_surrogates(void **) {
  for (const bool big_endian : {false, true}) {
    // One of the two puts the halves of a pair on either side of a chunk's end.
    for (std::u16string text : {u"\ufeff", u"\ufeff\n"}) {
      std::string expected;
      for (int pair = 0; pair < 20000; ++pair) {
        text += u"\U0001f600";
        expected += "\U0001f600";
      }
      const TempFile file(utf16(text, "", big_endian));
      assert_true(gov::cli::LineReader(file.path()).rest(1 << 20).ends_with(expected));
    }
    assert_same_as_clean(utf16({0xfeff, 0xdc00, u'a', 0xd800, u'\n'}, clean, big_endian));
  }
}

void any_delimiter_and_quoting_is_read(void **) {
  for (const char *delimiter : {";", "\t", "|", " , "})
    assert_same_as_clean(replaced(clean, ",", delimiter));
  assert_same_as_clean('"' + replaced(replaced(clean, ",", "\",\""), "\n", "\"\n\"") + '"');
  assert_same_as_clean(replaced(clean, "allocate", "'allocate'"));
  assert_same_as_clean(replaced(clean, "00:00:00.000006", "\"a, \"\"b\"\",\nc\""));
  assert_same_as_clean(replaced(clean, "00:00:00.000006", "it's 5\" long"));
  assert_same_as_clean(replaced(clean, ",4096,", ",\"4,096\","));
}

void columns_are_found_by_name(void **) {
  assert_same_as_clean("STREAM;note;size (bytes);ptr;action\n"
                       "(nil);x;4096;0X7F00;ALLOCATE\n0xA0;;100;0x8f00;Allocate\n"
                       "0xa0;y;4096;0x7f00;Free\n");
  assert_string_equal(steps_of("Bytes,Action,Pointer,Size\n7,allocate,0x1,8\n").c_str(),
                      "+8@0 -8@0");
}

void titles_blank_rows_and_comments_are_skipped(void **) {
  assert_same_as_clean(std::string("sep=,\nRun 7, \"size; action\n\n,,,\n") + clean);
  assert_same_as_clean(replaced(clean, "\n", "\n\n , ,,,,\n# a \"comment\n"));
  assert_same_as_clean(replaced(clean, "\n", ",,\n"));
  assert_same_as_clean(replaced(clean, ",0x0\n", ",0x0\nThread,Time,Action,Pointer,Size,Stream\n"));
}

void gzip_is_known_by_its_contents(void **) {
  const std::string text = clean;
  assert_same_as_clean(gzip(text));
  assert_same_as_clean(gzip(text.substr(0, 60)) + gzip(text.substr(60)));
  assert_same_as_clean(gzip(utf16(u"\ufeff", text, false)));
}

void damaged_gzip_is_refused(void **) {
  const std::string packed = gzip(clean);
  std::string bad_checksum = packed;
  bad_checksum[packed.size() - 6] ^= 1;
  assert_contains(refusal_of(bad_checksum), "the gzip data is damaged");
}

void lines_are_counted_across_reads(void **) {
  // One of the two puts a CR and its LF on either side of every even offset.
  for (const char *title : {"", "x"}) {
    const std::string blanks = replaced(std::string(100000, '\n'), "\n", "\r\n");
    assert_contains(refusal_of(title + ("\n" + log_of(blanks + "oops,1,1,0\r\n"))),
                    "FILE:100003: Action \"oops\"");
  }
}

void a_line_past_the_limit_is_refused(void **) {
  const std::string row = "allocate,0x1,8,0";
  const std::string longest = row + std::string(max_line_bytes - row.size(), ' ');
  assert_string_equal(steps_of(log_of(longest + "\n")).c_str(), "+8@0 -8@0");
  assert_contains(refusal_of(log_of(longest + " \n")),
                  "FILE:2: the line is longer than the limit of 65536 bytes");

  // Reading on to the end of the line would meet the cut first.
  const std::string packed = gzip(log_of(std::string(64 * max_line_bytes, 'x')));
  assert_contains(refusal_of(packed.substr(0, packed.size() / 2)), "FILE:2: the line is longer");
}

void a_bad_header_is_explained(void **) {
  assert_contains(refusal_of(""), "FILE:1: the file is empty");
  assert_contains(refusal_of("1,0,allocate,0x1,8,0\n"), "FILE:1: no header");
  assert_contains(refusal_of("title\nAction,Pointer,Size (MB)\n"), "FILE:2: the header lacks Size");
  assert_contains(refusal_of("Action,Size,Pointer,size\n"), "FILE:1: columns 2 and 4 are both");
  assert_contains(refusal_of("PK\3\4 workbook"), "FILE:1: this is a zip archive");
  assert_contains(refusal_of("BZh11AY&SY"), "FILE:1: this is bzip2 data");
  assert_contains(refusal_of(std::string(257, '\0') + "ustar" + '\0'), "FILE:1: this is a tar");
}

void a_misshapen_row_is_refused(void **) {
  assert_contains(refusal_of(log_of("allocate,0x1,4,096,0\n")), "FILE:2: the row has 5 cells");
  assert_contains(refusal_of(log_of("allocate,0x1,4,096,\n")),
                  "FILE:2: Size \"4\" may be the start of 4,096");
  assert_contains(refusal_of("Action,Pointer,Size,\nallocate,0x1,4,096\n"), "may be the start");
  assert_string_equal(refusal_of(log_of("allocate,0x1,4,096\n")).c_str(), "accepted");
  assert_contains(refusal_of(log_of("allocate,0x1,8,0\nallocate,0x2,40\n")),
                  "FILE:3: the row ends before its Stream cell");
  assert_contains(refusal_of(log_of("allocate,0x1,8,\"0\nfree,0x1,8,0\n")), "FILE:2: a quote");
  assert_contains(refusal_of(log_of("free,0x1,8,\"" + std::string(max_line_bytes, '\n') + "\n\"")),
                  "FILE:2: a quote");
  assert_contains(refusal_of(log_of("#N/A,0x1,8,0\n")), "FILE:2: Action \"#N/A\"");
  assert_contains(refusal_of(log_of(std::string(8, '\0') + "free,0x1,8,0\n")),
                  "FILE:2: this is not text");
}

void mutated_files_are_read_or_refused_by_line(void **) {
  const std::string alphabet("\"',;\t\r\n #.0xe-\xff\xfe\0", 17);
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (int round = 0; round < 2000; ++round) {
    std::string text = clean;
    for (int edit = 0; edit <= round % 4; ++edit)
      text[random() % text.size()] = alphabet[random() % alphabet.size()];
    const std::string outcome = refusal_of(text);
    if (outcome != "accepted")
      assert_in_range(std::stoi(outcome.substr(outcome.find("FILE:") + 5)), 1, 9);
  }
}

} // namespace

int run_table_tests() {
  const CMUnitTest tables[] = {
      cmocka_unit_test(any_encoding_and_line_end_is_read),
      cmocka_unit_test(utf16_is_decoded_across_reads_and_past_lone_surrogates),
      cmocka_unit_test(any_delimiter_and_quoting_is_read),
      cmocka_unit_test(columns_are_found_by_name),
      cmocka_unit_test(titles_blank_rows_and_comments_are_skipped),
      cmocka_unit_test(gzip_is_known_by_its_contents),
      cmocka_unit_test(damaged_gzip_is_refused),
      cmocka_unit_test(lines_are_counted_across_reads),
      cmocka_unit_test(a_line_past_the_limit_is_refused),
      cmocka_unit_test(a_bad_header_is_explained),
      cmocka_unit_test(a_misshapen_row_is_refused),
      cmocka_unit_test(mutated_files_are_read_or_refused_by_line),
  };
  return cmocka_run_group_tests(tables, nullptr, nullptr);
}
