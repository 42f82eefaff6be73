// What a reader has to say about a file that it accepts.
#pragma once

#include <cstdint>
#include <string>

namespace gov::cli {

struct Warning {
  std::uint64_t line;
  std::string text;
};

// Lines of one kind that are not used as written.
struct Oddity {
  std::uint64_t count = 0;
  std::uint64_t first_line = 0;

  void add(std::uint64_t line) {
    if (count++ == 0)
      first_line = line;
  }
};

} // namespace gov::cli
