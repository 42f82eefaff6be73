// Named columns from a delimited file, as people and spreadsheets save it. What could be read in
// two ways is refused, with an InputError that names the file, the line and the fix.
#pragma once

#include "input/cells.hpp"
#include "input/lines.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gov::cli {

// The header must be within this many lines of the top.
constexpr std::uint64_t max_title_lines = 100;

struct Column {
  // Compared without case, spaces or punctuation. An earlier name wins over a later one, and the
  // first is the one that messages use.
  std::vector<std::string_view> names;
  bool required = true;
};

class TableReader {
public:
  // Finds the header and the delimiter. Other calls take a column as its index in `columns`.
  TableReader(LineReader lines, std::vector<Column> columns);

  // Moves to the next row, past blank rows, comments and repeats of the header.
  bool next();

  // Empty for an optional column that the file lacks.
  std::string_view text(std::size_t column) const;
  std::string_view literal(std::size_t column) const; // with any single quotes around it
  std::uint64_t whole_number(std::size_t column) const;
  std::uint64_t bytes(std::size_t column) const; // one that may have thousands
  std::uint64_t pointer(std::size_t column) const;

  // Where the current row starts.
  std::uint64_t line() const { return line_; }
  // The line of the first comment so far that has as many cells as the header, or 0.
  std::uint64_t comment_like_a_row() const { return comment_like_a_row_; }

  const std::string &name() const { return lines_.name(); }

  // Throws an InputError that reads: FILE:LINE: Column "value" complaint.
  [[noreturn]] void fail(std::size_t column, std::string_view complaint) const;

private:
  using Positions = std::vector<std::optional<std::size_t>>;

  void find_header();
  Positions locate(const CellSplitter &header) const;
  std::vector<std::string_view> missing(const Positions &positions) const;
  void check_header() const;
  bool skips_as_comment();
  bool read_row();
  bool repeats_header() const;
  void check_width() const;

  LineReader lines_;
  std::vector<Column> columns_;
  Positions positions_;
  CellSplitter header_{','};
  CellSplitter row_{','};
  std::string buffer_;
  std::uint64_t line_ = 0;
  std::uint64_t comment_like_a_row_ = 0;
};

} // namespace gov::cli
