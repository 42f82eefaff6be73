// Splits a row of delimited text into cells, with CSV's quoting.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gov::cli {

class CellSplitter {
public:
  explicit CellSplitter(char delimiter) : delimiter_(delimiter) {}

  // Starts a row. False if the line ends inside quotes.
  bool start(std::string_view line);

  // Goes on with the next line of a row that ended inside quotes. False if this one does too.
  bool resume(std::string_view line);

  // Whether the last line ended inside quotes.
  bool is_in_quotes() const { return state_ == State::quoted; }

  std::size_t size() const { return cells_.size(); }

  // Without its quotes, and trimmed.
  std::string_view operator[](std::size_t index) const;

  // The same, but single quotes are part of it.
  std::string_view literal(std::size_t index) const;

  char delimiter() const { return delimiter_; }

private:
  enum class State : std::uint8_t { before_cell, bare, quoted, after_quote };

  bool feed(std::string_view line);

  char delimiter_;
  State state_ = State::before_cell;
  std::vector<std::string> cells_;
};

} // namespace gov::cli
