#include "input/table.hpp"

#include "input/numbers.hpp"
#include "text.hpp"

#include <algorithm>
#include <utility>

namespace gov::cli {
namespace {

std::string join(const std::vector<std::string_view> &names) {
  std::string out;
  for (const std::string_view name : names)
    out += concat(out.empty() ? "" : ", ", name);
  return out;
}

// The number of cells up to the last one that holds anything.
std::size_t used_width(const CellSplitter &row) {
  std::size_t width = row.size();
  while (width > 0 && row[width - 1].empty())
    --width;
  return width;
}

} // namespace

TableReader::TableReader(LineReader lines, std::vector<Column> columns)
    : lines_(std::move(lines)), columns_(std::move(columns)) {
  find_header();
  check_header();
  row_ = CellSplitter(header_.delimiter());
}

// The header is the first line that has every required column under some delimiter.
void TableReader::find_header() {
  const std::vector<std::string_view> required = missing(Positions(columns_.size()));
  std::vector<std::string_view> fewest_missing = required;
  std::uint64_t closest_line = 1;
  while (lines_.number() < max_title_lines && lines_.next(buffer_)) {
    for (const char delimiter : {',', ';', '\t', '|'}) {
      header_ = CellSplitter(delimiter);
      header_.start(buffer_);
      positions_ = locate(header_);
      std::vector<std::string_view> lacking = missing(positions_);
      if (lacking.empty())
        return;
      if (lacking.size() < fewest_missing.size()) {
        fewest_missing = std::move(lacking);
        closest_line = lines_.number();
      }
    }
  }
  const std::string need = concat("a header must name the columns ", join(required));
  if (lines_.number() == 0)
    lines_.fail(1, concat("the file is empty; ", need));
  if (fewest_missing.size() < required.size())
    lines_.fail(closest_line, concat("the header lacks ", join(fewest_missing), "; ", need));
  lines_.fail(1, concat("no header in the first ", max_title_lines, " lines; ", need,
                        ", between commas, semicolons, tabs or bars"));
}

TableReader::Positions TableReader::locate(const CellSplitter &header) const {
  std::vector<std::string> folded(header.size());
  for (std::size_t i = 0; i < header.size(); ++i)
    folded[i] = fold(header[i]);

  Positions positions(columns_.size());
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    for (const std::string_view name : columns_[column].names) {
      const auto found = std::ranges::find(folded, fold(name));
      if (found != folded.end() && !positions[column])
        positions[column] = static_cast<std::size_t>(found - folded.begin());
    }
  }
  return positions;
}

std::vector<std::string_view> TableReader::missing(const Positions &positions) const {
  std::vector<std::string_view> names;
  for (std::size_t column = 0; column < columns_.size(); ++column)
    if (columns_[column].required && !positions[column])
      names.push_back(columns_[column].names.front());
  return names;
}

void TableReader::check_header() const {
  for (const auto &position : positions_) {
    if (!position)
      continue;
    const std::size_t first = *position;
    const std::string name = fold(header_[first]);
    for (std::size_t other = first + 1; other < header_.size(); ++other)
      if (fold(header_[other]) == name)
        lines_.fail(lines_.number(),
                    concat("columns ", first + 1, " and ", other + 1, " are both named ",
                           quote(header_[other]), "; rename or remove one"));
  }
}

bool TableReader::next() {
  while (read_row()) {
    if (used_width(row_) != 0 && !repeats_header()) {
      check_width();
      return true;
    }
  }
  return false;
}

bool TableReader::skips_as_comment() {
  // A spreadsheet writes "####" or "#N/A" into a cell, and that row must not vanish.
  if (buffer_ != "#" && !buffer_.starts_with("# "))
    return false;
  if (comment_like_a_row_ == 0 && row_.start(buffer_) && used_width(row_) >= used_width(header_))
    comment_like_a_row_ = lines_.number();
  return true;
}

bool TableReader::read_row() {
  do {
    if (!lines_.next(buffer_))
      return false;
  } while (skips_as_comment());

  line_ = lines_.number();
  std::size_t bytes = buffer_.size();
  for (bool closed = row_.start(buffer_); !closed; closed = row_.resume(buffer_)) {
    if (bytes > max_line_bytes || !lines_.next(buffer_))
      lines_.fail(line_, "a quote opens in this row and does not close; close or remove it");
    bytes += buffer_.size() + 1;
  }
  return true;
}

bool TableReader::repeats_header() const {
  return std::ranges::all_of(positions_, [&](const auto &position) {
    return !position || (*position < row_.size() && row_[*position] == header_[*position]);
  });
}

// A row of the wrong width has its cells under the wrong names.
void TableReader::check_width() const {
  if (used_width(row_) > header_.size())
    lines_.fail(line_, concat("the row has ", used_width(row_), " cells and the header ",
                              header_.size(), "; quote any cell that holds the delimiter"));
  for (std::size_t column = 0; column < columns_.size(); ++column)
    if (positions_[column] >= row_.size())
      lines_.fail(line_, concat("the row ends before its ", columns_[column].names.front(),
                                " cell: ", quote(buffer_), "; complete the line or delete it"));
}

std::string_view TableReader::text(std::size_t column) const {
  const auto &position = positions_[column];
  return position ? row_[*position] : std::string_view();
}

std::string_view TableReader::literal(std::size_t column) const {
  const auto &position = positions_[column];
  return position ? row_.literal(*position) : std::string_view();
}

std::uint64_t TableReader::whole_number(std::size_t column) const {
  // Where the decimal mark is a comma, files are not delimited by one.
  const Parsed parsed = parse_whole_number(text(column), row_.delimiter() == ',');
  if (parsed.complaint != nullptr)
    fail(column, parsed.complaint);
  return parsed.value;
}

// Where a row's last cell is empty or has no heading, check_width() cannot see a split number.
std::uint64_t TableReader::bytes(std::size_t column) const {
  const auto is_digits = [](std::string_view cell) {
    return cell.find_first_not_of("0123456789") == std::string_view::npos;
  };
  const std::size_t next = positions_[column].value_or(row_.size()) + 1;
  if (row_.delimiter() == ',' && next < row_.size() &&
      (row_.size() > header_.size() || header_[next].empty()) && text(column).size() <= 3 &&
      is_digits(text(column)) && row_[next].size() == 3 && is_digits(row_[next]))
    fail(column, concat("may be the start of ", text(column), ',', row_[next],
                        "; quote such a number, or give each cell of the row a heading"));
  return whole_number(column);
}

std::uint64_t TableReader::pointer(std::size_t column) const {
  const Parsed parsed = parse_pointer(text(column));
  if (parsed.complaint != nullptr)
    fail(column, parsed.complaint);
  return parsed.value;
}

void TableReader::fail(std::size_t column, std::string_view complaint) const {
  lines_.fail(line_,
              concat(columns_[column].names.front(), ' ', quote(text(column)), ' ', complaint));
}

} // namespace gov::cli
