#include "input/numbers.hpp"
#include "text.hpp"

#include "check.hpp"

namespace {

using namespace gov::cli;

std::string said(const Parsed &parsed) {
  return parsed.complaint != nullptr ? parsed.complaint : std::to_string(parsed.value);
}

#define assert_reads(parsed, expected) assert_string_equal(said(parsed).c_str(), expected)
#define assert_refuses(parsed, part) assert_contains(said(parsed), part)

void sizes_take_decimal_and_binary_units(void **) {
  assert_reads(parse_size("4096"), "4096");
  assert_reads(parse_size("12 bytes"), "12");
  assert_reads(parse_size("8GiB"), "8589934592");
  assert_reads(parse_size("8Gi"), "8589934592");
  assert_reads(parse_size("1.5 GB"), "1500000000");
  assert_reads(parse_size(" .5mib "), "524288");
  assert_reads(parse_size("2kB"), "2000");
  assert_reads(parse_size("0"), "0");
}

void sizes_are_exact_where_a_double_is_not(void **) {
  assert_reads(parse_size("18446744073709551615"), "18446744073709551615");
  assert_reads(parse_size("4.35 GB"), "4350000000");
  assert_reads(parse_size("0.99999999999999999999999 PiB"), "1125899906842623");
}

void bad_sizes_are_refused(void **) {
  for (const char *text : {"", "GiB", ".", "-1", "1,5 GB", "1.2.3 GB", "8 GiB!", "1e9", "8 XB"})
    assert_refuses(parse_size(text), "is not a size");
  assert_int_equal(parse_size("8G").value, 8ULL << 30U);
  assert_refuses(parse_size("1.5"), "no unit");
  assert_refuses(parse_size("0.0001 kB"), "less than a byte");
  assert_refuses(parse_size("18446744073709551616"), "64 bits");
  assert_refuses(parse_size("16384 PiB"), "64 bits");
  assert_refuses(parse_size("18446.9 PB"), "64 bits");
}

void whole_numbers_may_be_grouped(void **) {
  for (const char *text :
       {"1048576", "+1048576", "1048576.0", "1048576,00", "1,048,576", "1.048.576", "1 048 576",
        "1\u202f048\u202f576", "1'048'576", "1,048,576.00", "1.048.576,00", "0x100000"})
    assert_reads(parse_whole_number(text, false), "1048576");
  assert_reads(parse_whole_number("1,000,000", false), "1000000");
  assert_reads(parse_whole_number("1,024", true), "1024");
}

void whole_numbers_are_never_guessed(void **) {
  assert_refuses(parse_whole_number("1,024", false), "fraction or thousands");
  assert_refuses(parse_whole_number("1.024", true), "fraction or thousands");
  assert_refuses(parse_whole_number("4.000", true), "fraction or thousands");
  assert_refuses(parse_whole_number("1.05E+06", true), "scientific");
  assert_refuses(parse_whole_number("-4", true), "negative");
  assert_refuses(parse_whole_number("", true), "empty");
  assert_refuses(parse_whole_number("18446744073709551616", true), "64 bits");
  for (const char *text : {"1.5", "12,34", "0,512", "1,0245", "4 KiB", "####", "0x", "+"})
    assert_refuses(parse_whole_number(text, true), "not a whole number");
}

void pointers_are_hexadecimal_or_null(void **) {
  for (const char *text : {"0x7e12", "0X7E12", "0000000000007E12", "7e12"})
    assert_reads(parse_pointer(text), "32274");
  for (const char *text : {"(nil)", "(NIL)", "NULL", "nullptr", "0", "0x0"})
    assert_reads(parse_pointer(text), "0");
  assert_refuses(parse_pointer("1.40E+14"), "scientific");
  assert_refuses(parse_pointer("0x7g"), "not hexadecimal");
  assert_refuses(parse_pointer("0x10000000000000000"), "64 bits");
}

void figures_are_printed_for_people(void **) {
  assert_string_equal(format_count(1234567).c_str(), "1,234,567");
  assert_string_equal(format_count(123).c_str(), "123");
  assert_string_equal(format_bytes(1610612736).c_str(), "1.50 GiB");
  assert_string_equal(format_bytes(UINT64_MAX).c_str(), "16.00 EiB");
  assert_string_equal(quote("a\x1b[2J").c_str(), "\"a\\x1b[2J\"");
  assert_string_equal(quote("\u30e2\u00a0\xe3\x83").c_str(), "\"\u30e2\\xc2\\xa0\\xe3\\x83\"");
}

} // namespace

int run_number_tests() {
  const CMUnitTest numbers[] = {
      cmocka_unit_test(sizes_take_decimal_and_binary_units),
      cmocka_unit_test(sizes_are_exact_where_a_double_is_not),
      cmocka_unit_test(bad_sizes_are_refused),
      cmocka_unit_test(whole_numbers_may_be_grouped),
      cmocka_unit_test(whole_numbers_are_never_guessed),
      cmocka_unit_test(pointers_are_hexadecimal_or_null),
      cmocka_unit_test(figures_are_printed_for_people),
  };
  return cmocka_run_group_tests(numbers, nullptr, nullptr);
}
