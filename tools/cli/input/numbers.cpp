#include "input/numbers.hpp"

#include "text.hpp"

#include <algorithm>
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

std::optional<std::uint64_t> unit_bytes(const std::string &unit) {
  if (unit.empty() || unit == "b" || unit == "byte" || unit == "bytes")
    return 1;
  std::uint64_t decimal = 1;
  std::uint64_t binary = 1;
  for (const char prefix : std::string_view("kmgtp")) {
    decimal *= 1000;
    binary *= 1024;
    if (unit == concat(prefix, "b"))
      return decimal;
    if (unit == concat(prefix, "ib") || unit == concat(prefix, "i"))
      return binary;
  }
  return std::nullopt;
}

// floor(0.fraction * unit), exact for any number of digits.
std::uint64_t fraction_of(std::uint64_t unit, std::string_view fraction) {
  std::uint64_t carry = 0;
  for (std::size_t i = fraction.size(); i-- > 0;)
    carry = (static_cast<std::uint64_t>(fraction[i] - '0') * unit + carry) / 10;
  return carry;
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
  constexpr const char *not_size = "is not a size; write bytes, or as in 8GiB or 1.5 GB";
  text = trim(text);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string_view suffix = trim(text.substr(number.size()));
  const std::size_t point = std::min(number.find('.'), number.size());
  const std::string_view fraction = number.substr(std::min(point + 1, number.size()));
  const std::string unit_name = fold(suffix);
  if (!only(digits, concat(number.substr(0, point), fraction)) || unit_name.size() != suffix.size())
    return refuse(not_size);

  const auto unit = unit_bytes(unit_name) ? unit_bytes(unit_name) : unit_bytes(unit_name + "ib");
  if (!unit)
    return refuse(not_size);
  if (*unit == 1 && point != number.size())
    return refuse("has a fraction but no unit; write whole bytes, or as in 1.5 GB");

  Parsed size = point == 0 ? Parsed{} : parse_digits(number.substr(0, point), 10, not_size);
  if (size.complaint != nullptr || __builtin_mul_overflow(size.value, *unit, &size.value) ||
      __builtin_add_overflow(size.value, fraction_of(*unit, fraction), &size.value))
    return refuse(too_large);
  if (size.value == 0 && !only("0.", number))
    return refuse("is less than a byte");
  return size;
}

} // namespace gov::cli
