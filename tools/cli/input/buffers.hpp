// The buffers of a static layout problem, from a table of id, lower, upper and size.
#pragma once

#include "input/warning.hpp"

#include <gov/layout.h>

#include <cstdint>
#include <string>
#include <vector>

namespace gov::cli {

struct Buffers {
  std::string name;
  std::vector<std::string> ids; // UTF-8, not empty, and all different
  std::vector<gov_layout_item> items;
  Oddity never_live;                    // where lower equals upper
  std::uint64_t comment_like_a_row = 0; // the line of the first, or 0
  std::vector<Warning> warnings;        // of ignored columns, and of a last cell that may be cut
};

// Each buffer is aligned to `align` at least. Throws InputError.
Buffers read_buffers(const std::string &path, std::uint64_t align);

} // namespace gov::cli
