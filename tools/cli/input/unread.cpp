#include "input/unread.hpp"

#include "text.hpp"

#include <algorithm>

namespace gov::cli {

UnreadColumns::UnreadColumns(const Header &header, const std::vector<UnreadColumn> &kinds) {
  for (std::size_t position = 0; position < header.cells().size(); ++position) {
    const std::string_view heading = header.cells()[position];
    const std::string folded = fold(heading);
    if (folded.empty() || header.column_at(position))
      continue;
    const auto kind = std::ranges::find_if(kinds, [&](const UnreadColumn &each) {
      return each.names.empty() ||
             std::ranges::any_of(each.names, [&](auto name) { return fold(name) == folded; });
    });
    if (kind != kinds.end() && kind->matters != UnreadColumn::Matters::never)
      watched_.push_back({position,
                          kind->matters,
                          concat("the column ", quote(heading), " is ignored", kind->consequence),
                          {}});
  }
}

void UnreadColumns::check(const CellSplitter &row, std::uint64_t line,
                          std::vector<Warning> &warnings) {
  using enum UnreadColumn::Matters;
  for (Watched &column : watched_) {
    const std::string_view value = column.position < row.size() ? row[column.position] : "";
    if (column.matters == never || value.empty() || value == "-1")
      continue;
    if (column.first_value.empty())
      column.first_value = value;
    if (column.matters == if_set || value != column.first_value) {
      warnings.push_back({line, column.warning});
      column.matters = never;
    }
  }
}

} // namespace gov::cli
