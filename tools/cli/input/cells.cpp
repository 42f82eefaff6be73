#include "input/cells.hpp"

#include "text.hpp"

namespace gov::cli {

bool CellSplitter::start(std::string_view line) {
  cells_.assign(1, {});
  state_ = State::before_cell;
  return feed(line);
}

bool CellSplitter::resume(std::string_view line) {
  cells_.back() += '\n';
  return feed(line);
}

bool CellSplitter::feed(std::string_view line) {
  const auto take_until = [&](char end) {
    const std::string_view part = line.substr(0, line.find(end));
    cells_.back() += part;
    return part.size();
  };
  for (std::size_t taken = 0; taken < line.size();) {
    line.remove_prefix(taken);
    taken = 1;
    const char c = line[0];
    if (state_ == State::quoted) {
      if (c == '"')
        state_ = State::after_quote;
      else
        taken = take_until('"');
    } else if (c == delimiter_) {
      cells_.emplace_back();
      state_ = State::before_cell;
    } else if (c == '"' && state_ != State::bare) {
      if (state_ == State::after_quote)
        cells_.back() += c;
      state_ = State::quoted;
    } else if (c != ' ' || state_ != State::before_cell) {
      taken = take_until(delimiter_);
      state_ = State::bare;
    }
  }
  return !is_in_quotes();
}

std::string_view CellSplitter::literal(std::size_t index) const { return trim(cells_[index]); }

// Single quotes hide no delimiter, or an apostrophe in a note would swallow the rows after it.
std::string_view CellSplitter::operator[](std::size_t index) const {
  const std::string_view cell = literal(index);
  if (cell.size() >= 2 && cell.starts_with('\'') && cell.ends_with('\''))
    return trim(cell.substr(1, cell.size() - 2));
  return cell;
}

} // namespace gov::cli
