// The line that names a table's columns, and so gives its delimiter and each column's position.
#pragma once

#include "input/cells.hpp"
#include "input/lines.hpp"
#include "input/warning.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gov::cli {

struct Column {
  // Compared without case, spaces or punctuation. An earlier name wins over a later one, and the
  // first is the one that messages use.
  std::vector<std::string_view> names;
  bool required = true;
  bool is_note = false; // a log's last row is of use even if it stops before this column
};

// A spreadsheet writes "####" or "#N/A" into a cell, so only "#" and a space start a comment.
inline bool is_comment(std::string_view line) { return line == "#" || line.starts_with("# "); }

class Header {
public:
  // Other calls take a column as its index in `columns`.
  explicit Header(std::vector<Column> columns);

  // Reads up to the first line that has every required column under some delimiter. Returns the
  // lines above it, less blank ones and comments. Throws InputError if there is no such line.
  Oddity find(LineReader &lines);

  // Whether `find` would stop at this line.
  bool would_accept(std::string_view line) const;

  // Whether the row has the header's own text in each column that is read.
  bool is_repeated_by(const CellSplitter &row) const;

  const CellSplitter &cells() const { return cells_; }
  std::size_t columns() const { return columns_.size(); }
  std::string_view name(std::size_t column) const { return columns_[column].names.front(); }
  bool is_note(std::size_t column) const { return columns_[column].is_note; }

  // Empty for an optional column that the file lacks.
  std::optional<std::size_t> position(std::size_t column) const { return positions_[column]; }

  // Empty for a position that is not read.
  std::optional<std::size_t> column_at(std::size_t position) const;

private:
  using Positions = std::vector<std::optional<std::size_t>>;
  struct Match {
    CellSplitter cells;
    Positions positions;
    std::vector<std::string_view> missing;
  };

  Match best_match(std::string_view line) const;
  Positions locate(const CellSplitter &cells) const;
  std::vector<std::string_view> missing(const Positions &positions) const;
  void refuse_repeated_names(const LineReader &lines) const;

  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> folded_names_; // of each column
  CellSplitter cells_{','};
  Positions positions_;
};

} // namespace gov::cli
