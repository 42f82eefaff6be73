// Numbers as people and spreadsheets write them. None is rounded, wrapped or guessed at.
#pragma once

#include <cstdint>
#include <string_view>

namespace gov::cli {

struct Parsed {
  std::uint64_t value = 0;
  // Null on success. Otherwise it follows the quoted value in a message, and gives the fix.
  const char *complaint = nullptr;
};

// "1048576", "1048576.0", "1,048,576", "1 048 576" or "0x100000". "1,024" is ambiguous unless the
// caller knows that a comma is no decimal mark, and "1.024" always is.
Parsed parse_whole_number(std::string_view text, bool comma_groups);

// Hexadecimal, with or without 0x, or a word for null such as "(nil)".
Parsed parse_pointer(std::string_view text);

// Bytes, or as in "8GiB" and "1.5 GB". What a fraction leaves of a last byte is dropped.
Parsed parse_size(std::string_view text);

} // namespace gov::cli
