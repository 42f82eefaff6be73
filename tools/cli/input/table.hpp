// Named columns from a delimited file, as people and spreadsheets save it. What could be read in
// two ways is refused, with an InputError that names the file, the line and the fix.
//
// A table that a running program logs may also be mixed with that program's other output, and may
// end wherever the program crashed. A reader that is given a RowFinder allows both.
#pragma once

#include "input/cells.hpp"
#include "input/header.hpp"
#include "input/lines.hpp"
#include "input/unread.hpp"
#include "input/warning.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gov::cli {

// Tells a log's rows from the other lines in its file.
struct RowFinder {
  // Whether these cells are certainly a row.
  bool (*is_row)(const CellSplitter &cells, const Header &header);
  // The offset in `line` at which a row starts, whole or damaged. Empty for other output.
  std::optional<std::size_t> (*find_row)(std::string_view line, const CellSplitter &cells,
                                         const Header &header);
};

class TableReader {
public:
  // Finds the header and the delimiter. Other calls take a column as its index in `columns`.
  TableReader(LineReader lines, std::vector<Column> columns,
              const std::vector<UnreadColumn> &unread, const RowFinder *finder = nullptr);

  // Moves to the next row, past blank rows, comments and repeats of the header.
  bool next();

  // Empty for an optional column that the file lacks.
  std::string_view text(std::size_t column) const;
  std::string_view literal(std::size_t column) const; // with any single quotes around it
  std::uint64_t whole_number(std::size_t column) const;
  std::uint64_t bytes(std::size_t column) const; // one that may have thousands
  std::uint64_t pointer(std::size_t column) const;

  // The column in which the file stops, if the current row has neither a line end nor a closing
  // quote. That cell may be whole, or only the start of its value.
  std::optional<std::size_t> open_column() const;
  // Says that the open column's cell is used although it may be cut.
  void warn_of_open_cell(std::size_t column);
  // Says that the current row is not used, since it is cut.
  void skip_cut_row() { cut_line_ = line_; }

  // Where the current row starts.
  std::uint64_t line() const { return line_; }

  // These describe the lines so far. A line number is 0 if there is no such line.
  std::uint64_t comment_like_a_row() const { return comment_like_a_row_; } // the first
  std::uint64_t cut_line() const { return cut_line_; }
  const Oddity &other_lines() const { return other_lines_; }         // titles included
  const std::vector<Warning> &warnings() const { return warnings_; } // of columns and cells

  const std::string &name() const { return lines_.name(); }

  // Throws an InputError that reads: FILE:LINE: Column "value" complaint.
  [[noreturn]] void fail(std::size_t column, std::string_view complaint) const;

private:
  // A line that was counted as other output, but ends inside quotes. It may yet turn out to start a
  // row whose cell has line ends.
  struct OpenQuote {
    CellSplitter cells;
    std::uint64_t line;
    std::size_t bytes;
    Oddity other_lines_before;
  };

  bool start_row();
  bool resumes_open_quote();
  void skip_other_line();
  bool finish_row();
  std::optional<std::size_t> missing_column() const;
  void check_width() const;

  LineReader lines_;
  Header header_;
  Oddity other_lines_;
  UnreadColumns unread_;
  const RowFinder *finder_;
  CellSplitter row_;
  std::optional<OpenQuote> open_quote_;
  std::string buffer_;
  std::uint64_t line_ = 0;
  std::uint64_t comment_like_a_row_ = 0;
  std::uint64_t cut_line_ = 0;
  std::vector<Warning> warnings_;
};

} // namespace gov::cli
