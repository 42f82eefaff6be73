// Columns that a file has and gov does not read. Where one says something about the result, the
// user is told that it was left out.
#pragma once

#include "input/cells.hpp"
#include "input/header.hpp"
#include "input/warning.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gov::cli {

struct UnreadColumn {
  enum class Matters : std::uint8_t {
    never,
    if_set,       // a cell is neither empty nor -1
    if_it_varies, // two such cells differ
  };

  std::vector<std::string_view> names; // compared as a Column's are; none matches every name
  Matters matters;
  const char *consequence = ""; // of ignoring it
};

class UnreadColumns {
public:
  // Each unread heading gets the first of `kinds` that matches it, and is harmless if none does.
  UnreadColumns(const Header &header, const std::vector<UnreadColumn> &kinds);

  // Adds a warning the first time that a column matters.
  void check(const CellSplitter &row, std::uint64_t line, std::vector<Warning> &warnings);

private:
  struct Watched {
    std::size_t position;
    UnreadColumn::Matters matters;
    std::string warning;
    std::string first_value;
  };

  std::vector<Watched> watched_;
};

} // namespace gov::cli
