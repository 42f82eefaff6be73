// The project's one UTF-8 decoder. It keeps no state, so any thread may call it.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace gov {

struct Character {
  size_t bytes = 0;
  uint32_t point = 0;
};

// Decodes the first character of a text that is not empty. The result has 0 bytes if that character
// is cut short, overlong, a surrogate or beyond Unicode.
inline Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0)
    return {1, lead};
  if (length == 1 || length > 4 || length > text.size())
    return {};
  uint32_t point = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80)
      return {};
    point = point << 6 | static_cast<uint32_t>(next & 0x3f);
  }
  constexpr uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  if (point < least[length] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
    return {};
  return {length, point};
}

} // namespace gov
