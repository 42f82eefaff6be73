#include "input/header.hpp"

#include "input/formats.hpp"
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

} // namespace

Header::Header(std::vector<Column> columns) : columns_(std::move(columns)) {
  for (const Column &column : columns_) {
    std::vector<std::string> &folded = folded_names_.emplace_back();
    for (const std::string_view name : column.names)
      folded.push_back(fold(name));
  }
}

Oddity Header::find(LineReader &lines) {
  const std::vector<std::string_view> required = missing(Positions(columns_.size()));
  std::vector<std::string_view> fewest_missing = required;
  std::uint64_t closest_line = 1;
  const char *other_format = nullptr;
  Oddity titles;
  for (std::string line; lines.next(line);) {
    Match match = best_match(line);
    if (match.missing.empty()) {
      cells_ = std::move(match.cells);
      positions_ = std::move(match.positions);
      refuse_repeated_names(lines);
      return titles;
    }
    if (match.missing.size() < fewest_missing.size()) {
      fewest_missing = std::move(match.missing);
      closest_line = lines.number();
    }
    if (other_format == nullptr)
      other_format = text_format_refusal(line);
    if (!is_comment(line) && line.find_first_not_of(" \",;\t|") != std::string::npos)
      titles.add(lines.number());
  }

  const std::string need = concat("a header must name the columns ", join(required));
  if (lines.number() == 0)
    lines.fail(1, concat("the file is empty; ", need));
  // A line that lacks one name is a header with a mistake, whatever other output is around it.
  if (other_format != nullptr && fewest_missing.size() > 1)
    lines.fail(1, other_format);
  if (fewest_missing.size() < required.size())
    lines.fail(closest_line, concat("the header lacks ", join(fewest_missing), "; ", need));
  lines.fail(1, concat("no header; ", need, ", between commas, semicolons, tabs or bars"));
}

bool Header::would_accept(std::string_view line) const { return best_match(line).missing.empty(); }

// Under the delimiter that leaves the fewest required columns missing.
Header::Match Header::best_match(std::string_view line) const {
  const auto match_with = [&](char delimiter) {
    Match match{CellSplitter(delimiter), {}, {}};
    match.cells.start(line);
    match.positions = locate(match.cells);
    match.missing = missing(match.positions);
    return match;
  };
  Match best = match_with(',');
  for (const char delimiter : {';', '\t', '|'}) {
    if (line.find(delimiter) == std::string_view::npos)
      continue;
    if (Match match = match_with(delimiter); match.missing.size() < best.missing.size())
      best = std::move(match);
  }
  return best;
}

Header::Positions Header::locate(const CellSplitter &cells) const {
  std::vector<std::string> folded(cells.size());
  for (std::size_t i = 0; i < cells.size(); ++i)
    folded[i] = fold(cells[i]);

  Positions positions(columns_.size());
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    for (const std::string &name : folded_names_[column]) {
      const auto found = std::ranges::find(folded, name);
      if (found != folded.end() && !positions[column])
        positions[column] = static_cast<std::size_t>(found - folded.begin());
    }
  }
  return positions;
}

std::vector<std::string_view> Header::missing(const Positions &positions) const {
  std::vector<std::string_view> names;
  for (std::size_t column = 0; column < columns_.size(); ++column)
    if (columns_[column].required && !positions[column])
      names.push_back(name(column));
  return names;
}

void Header::refuse_repeated_names(const LineReader &lines) const {
  for (const auto &position : positions_) {
    if (!position)
      continue;
    const std::size_t first = *position;
    const std::string folded = fold(cells_[first]);
    for (std::size_t other = first + 1; other < cells_.size(); ++other)
      if (fold(cells_[other]) == folded)
        lines.fail(lines.number(),
                   concat("columns ", first + 1, " and ", other + 1, " are both named ",
                          quote(cells_[other]), "; rename or remove one"));
  }
}

bool Header::is_repeated_by(const CellSplitter &row) const {
  return std::ranges::all_of(positions_, [&](const auto &position) {
    return !position || (*position < row.size() && row[*position] == cells_[*position]);
  });
}

std::optional<std::size_t> Header::column_at(std::size_t position) const {
  const auto found = std::ranges::find(positions_, std::optional(position));
  if (found == positions_.end())
    return std::nullopt;
  return static_cast<std::size_t>(found - positions_.begin());
}

} // namespace gov::cli
