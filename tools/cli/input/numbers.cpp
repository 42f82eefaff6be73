#include "input/numbers.hpp"

#include "text.hpp"
#include "text/size_text.hpp"

#include <array>
#include <charconv>
#include <memory>
#include <optional>
#include <string>

namespace gov::cli {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr const char *too_large = "does not fit in 64 bits";
constexpr const char *rounded =
    "is in scientific notation, which drops digits; use the original file, or have the "
    "spreadsheet import this column as text";

Parsed refuse(const char *complaint) { return {.complaint = complaint}; }

bool only(std::string_view allowed, std::string_view text) {
  return !text.empty() && text.find_first_not_of(allowed) == std::string_view::npos;
}

Parsed parse_digits(std::string_view text, int base, const char *complaint) {
  std::uint64_t value = 0;
  const char *const end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value, base);
  if (error == std::errc::invalid_argument || stop != end)
    return refuse(complaint);
  return error == std::errc() ? Parsed{.value = value} : refuse(too_large);
}

bool remove_hex_prefix(std::string_view &text) {
  const bool has_prefix = text.starts_with("0x") || text.starts_with("0X");
  if (has_prefix)
    text.remove_prefix(2);
  return has_prefix;
}

bool is_scientific(std::string_view text) {
  const std::size_t e = text.find_first_of("eE");
  return e != std::string_view::npos && only("0123456789.,", text.substr(0, e)) &&
         only("0123456789+-", text.substr(e + 1));
}

// Three zeros could be a group of thousands.
std::string_view without_zero_fraction(std::string_view text) {
  const std::size_t mark = text.find_last_of(".,");
  if (mark == std::string_view::npos)
    return text;
  const std::string_view fraction = text.substr(mark + 1);
  const bool mark_is_unique = text.find(text[mark]) == mark;
  return mark_is_unique && only("0", fraction) && fraction.size() != 3 ? text.substr(0, mark)
                                                                       : text;
}

// The digits of a number that `mark` divides into thousands.
std::optional<std::string> ungroup(std::string_view text, std::string_view mark) {
  std::size_t at = text.find(mark);
  if (at == 0 || at > 3 || text.starts_with('0'))
    return std::nullopt;
  std::string joined(text.substr(0, at));
  for (; at < text.size(); at += mark.size() + 3) {
    if (!text.substr(at).starts_with(mark) || text.size() - at < mark.size() + 3)
      return std::nullopt;
    joined += text.substr(at + mark.size(), 3);
  }
  return only(digits, joined) ? std::optional(joined) : std::nullopt;
}

} // namespace

Parsed parse_whole_number(std::string_view text, bool comma_groups) {
  constexpr const char *not_whole = "is not a whole number; write it in plain digits";
  if (only(digits, text))
    return parse_digits(text, 10, not_whole);
  if (remove_hex_prefix(text))
    return parse_digits(text, 16, not_whole);
  if (text.empty())
    return refuse("is empty; fill it in or delete the row");
  if (text.starts_with('-'))
    return refuse("is negative; it must be 0 or more");
  if (is_scientific(text))
    return refuse(rounded);
  if (text.starts_with('+'))
    text.remove_prefix(1);

  const std::string_view whole = without_zero_fraction(text);
  constexpr std::array<std::string_view, 8> marks{",", ".",      " ",      "'",
                                                  "_", "\u00a0", "\u202f", "\u2019"};
  for (const std::string_view mark : marks) {
    const auto joined = ungroup(whole, mark);
    if (!joined)
      continue;
    const bool may_be_decimal = mark == "." || (mark == "," && !comma_groups);
    if (may_be_decimal && joined->size() + 1 == text.size())
      return refuse("could be a fraction or thousands; write it in plain digits");
    return parse_digits(*joined, 10, not_whole);
  }
  return parse_digits(whole, 10, not_whole);
}

Parsed parse_pointer(std::string_view text) {
  constexpr const char *not_pointer = "is not hexadecimal; write it as in 0x7f3a00000000, or (nil)";
  if (remove_hex_prefix(text))
    return parse_digits(text, 16, not_pointer);
  if (text.empty())
    return refuse("is empty; fill it in or delete the row");
  const std::string word = fold(text);
  if (word == "nil" || word == "null" || word == "nullptr")
    return {};
  // "7e12" is also hexadecimal, and a spreadsheet would have written a sign.
  return parse_digits(text, 16, is_scientific(text) ? rounded : not_pointer);
}

Parsed parse_size(std::string_view text) {
  text = trim(text);
  const std::string_view number = SizeText::leading_number(text);
  const auto [bytes, problem] = SizeText::read(number, trim(text.substr(number.size())));
  switch (problem) {
  case SizeText::Problem::not_a_size:
    return refuse("is not a size; write bytes, or as in 8GiB or 1.5 GB");
  case SizeText::Problem::fraction_of_bytes:
    return refuse("has a fraction but no unit; write whole bytes, or as in 1.5 GB");
  case SizeText::Problem::below_a_byte:
    return refuse("is less than a byte");
  case SizeText::Problem::too_large:
    return refuse(too_large);
  case SizeText::Problem::none:
    break;
  }
  return {.value = bytes};
}

} // namespace gov::cli
