// SizeText reads sizes as people write them: in bytes, or as in "8GiB", "8G" and "1.5 GB". It keeps
// no state, so any thread may call it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace gov {

struct SizeText {
  enum class Problem : uint8_t { none, not_a_size, fraction_of_bytes, below_a_byte, too_large };

  uint64_t bytes = 0;
  Problem problem = Problem::none;

  static std::string_view leading_number(std::string_view text) {
    return text.substr(0, text.find_first_not_of("0123456789."));
  }

  // Whether the result of leading_number() has a digit, and at most one point.
  static bool is_decimal(std::string_view number) {
    const auto points = static_cast<size_t>(std::ranges::count(number, '.'));
    return points <= 1 && points != number.size();
  }

  // Reads a number in a unit. It uses only integers, so it is exact for any number of digits. A
  // fraction of a byte that is left over is dropped.
  static SizeText read(std::string_view number, std::string_view unit_name) {
    const uint64_t unit = unit_bytes(std::string(unit_name));
    const size_t point = std::min(number.find('.'), number.size());
    if (unit == 0 || !is_decimal(number))
      return {0, Problem::not_a_size};
    if (unit == 1 && point != number.size())
      return {0, Problem::fraction_of_bytes};

    uint64_t bytes = 0;
    for (const char digit : number.substr(0, point))
      if (__builtin_mul_overflow(bytes, 10, &bytes) ||
          __builtin_add_overflow(bytes, value_of(digit) * unit, &bytes))
        return {0, Problem::too_large};
    uint64_t fraction = 0;
    for (size_t at = number.size() - 1; at > point; --at)
      fraction = (value_of(number[at]) * unit + fraction) / 10;
    if (__builtin_add_overflow(bytes, fraction, &bytes))
      return {0, Problem::too_large};
    if (bytes == 0 && number.find_first_not_of("0.") != number.npos)
      return {0, Problem::below_a_byte};
    return {bytes, Problem::none};
  }

private:
  static uint64_t value_of(char digit) { return static_cast<uint64_t>(digit - '0'); }

  // Returns 0 for a word that is no unit. A bare prefix is binary, as it is for memory elsewhere.
  static uint64_t unit_bytes(std::string name) {
    for (char &letter : name)
      if (letter >= 'A' && letter <= 'Z')
        letter = static_cast<char>(letter - 'A' + 'a');
    if (name.empty() || name == "b" || name == "byte" || name == "bytes")
      return 1;
    const size_t power = std::string_view("kmgtp").find(name[0]);
    const std::string_view rest = std::string_view(name).substr(1);
    if (power == name.npos || !(rest.empty() || rest == "b" || rest == "i" || rest == "ib"))
      return 0;
    uint64_t bytes = 1;
    for (size_t step = 0; step <= power; ++step)
      bytes *= rest == "b" ? 1000 : 1024;
    return bytes;
  }
};

} // namespace gov
