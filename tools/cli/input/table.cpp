#include "input/table.hpp"

#include "input/numbers.hpp"
#include "text.hpp"

#include <utility>

namespace gov::cli {
namespace {

// The number of cells up to the last one that holds anything.
std::size_t used_width(const CellSplitter &row) {
  std::size_t width = row.size();
  while (width > 0 && row[width - 1].empty())
    --width;
  return width;
}

} // namespace

TableReader::TableReader(LineReader lines, std::vector<Column> columns,
                         const std::vector<UnreadColumn> &unread, const RowFinder *finder)
    : lines_(std::move(lines)), header_(std::move(columns)), other_lines_(header_.find(lines_)),
      unread_(header_, unread), finder_(finder), row_(header_.cells().delimiter()) {
  if (finder_ != nullptr)
    lines_.allow_cut();
}

bool TableReader::next() {
  while (lines_.next(buffer_)) {
    line_ = lines_.number();
    if (!start_row() || !finish_row())
      continue;
    check_width();
    unread_.check(row_, line_, warnings_);
    return true;
  }
  if (lines_.was_cut())
    cut_line_ = lines_.number() + 1;
  return false;
}

// Splits the line just read into `row_`. Returns false if the line is not a row.
bool TableReader::start_row() {
  if (resumes_open_quote())
    return true;
  const bool closed = row_.start(buffer_);
  if (is_comment(buffer_)) {
    if (comment_like_a_row_ == 0 && closed && used_width(row_) >= used_width(header_.cells()))
      comment_like_a_row_ = line_;
    return false;
  }
  if (closed && (used_width(row_) == 0 || header_.is_repeated_by(row_)))
    return false;
  if (finder_ == nullptr)
    return true;

  const std::optional<std::size_t> start = finder_->find_row(buffer_, row_, header_);
  if (!start) {
    skip_other_line();
    return false;
  }
  open_quote_.reset();
  if (*start != 0)
    row_.start(buffer_.erase(0, *start));
  return true;
}

// Returns true if the line just read shows that the open quote did start a row.
bool TableReader::resumes_open_quote() {
  if (!open_quote_)
    return false;
  OpenQuote &open = *open_quote_;
  const bool closed = open.cells.resume(buffer_);
  open.bytes += buffer_.size() + 1;
  const bool is_row = finder_->is_row(open.cells, header_);
  if (is_row) {
    row_ = open.cells;
    line_ = open.line;
    other_lines_ = open.other_lines_before;
  }
  if (is_row || closed || open.bytes > max_line_bytes)
    open_quote_.reset();
  return is_row;
}

void TableReader::skip_other_line() {
  // Too little may be left of a cut row for it to look like one, but a row's first cell is seldom
  // more than one word.
  if (!lines_.has_line_end() && row_[0].find(' ') == std::string_view::npos) {
    skip_cut_row();
    return;
  }
  if (row_.is_in_quotes() && !open_quote_)
    open_quote_ = OpenQuote{row_, line_, buffer_.size(), other_lines_};
  other_lines_.add(line_);
}

// Reads on to the end of any quoted cell. Returns false if there is no row to use after all.
bool TableReader::finish_row() {
  if (finder_ != nullptr && !lines_.has_line_end() && (row_.is_in_quotes() || missing_column())) {
    skip_cut_row();
    return false;
  }
  for (std::size_t bytes = buffer_.size(); row_.is_in_quotes(); bytes += buffer_.size() + 1) {
    if (bytes > max_line_bytes || !lines_.next(buffer_))
      lines_.fail(line_, "a quote opens in this row and does not close; close or remove it");
    row_.resume(buffer_);
  }
  return true;
}

// The first column that is needed and that the row ends before.
std::optional<std::size_t> TableReader::missing_column() const {
  for (std::size_t column = 0; column < header_.columns(); ++column)
    if (header_.position(column) >= row_.size() &&
        (lines_.has_line_end() || !header_.is_note(column)))
      return column;
  return std::nullopt;
}

// A row of the wrong width has its cells under the wrong names.
void TableReader::check_width() const {
  const std::size_t width = header_.cells().size();
  if (used_width(row_) > width)
    lines_.fail(line_, concat("the row has ", used_width(row_), " cells and the header ", width,
                              "; quote any cell that holds the delimiter"));
  if (const auto column = missing_column())
    lines_.fail(line_, concat("the row ends before its ", header_.name(*column),
                              " cell: ", quote(buffer_), "; complete the line or delete it"));
}

std::optional<std::size_t> TableReader::open_column() const {
  if (lines_.has_line_end() || buffer_.ends_with('"'))
    return std::nullopt;
  return header_.column_at(row_.size() - 1);
}

void TableReader::warn_of_open_cell(std::size_t column) {
  warnings_.push_back(
      {line_, concat("the last line has no line end, so its ", header_.name(column), ' ',
                     quote(text(column)),
                     " may be cut short; it is used as it stands, so end the line if it is whole "
                     "and delete it if not")});
}

std::string_view TableReader::text(std::size_t column) const {
  const auto position = header_.position(column);
  return position && *position < row_.size() ? row_[*position] : std::string_view();
}

std::string_view TableReader::literal(std::size_t column) const {
  const auto position = header_.position(column);
  return position && *position < row_.size() ? row_.literal(*position) : std::string_view();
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
  const std::size_t next = header_.position(column).value_or(row_.size()) + 1;
  if (row_.delimiter() == ',' && next < row_.size() &&
      (row_.size() > header_.cells().size() || header_.cells()[next].empty()) &&
      text(column).size() <= 3 && is_digits(text(column)) && row_[next].size() == 3 &&
      is_digits(row_[next]))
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
  lines_.fail(line_, concat(header_.name(column), ' ', quote(text(column)), ' ', complaint));
}

} // namespace gov::cli
