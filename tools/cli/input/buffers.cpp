#include "input/buffers.hpp"

#include "input/table.hpp"
#include "text.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace gov::cli {
namespace {

enum BufferField : std::uint8_t { id, lower, upper, buffer_size, alignment };

// There is no "end", since other tools' files use that name for the last time that is still live.
std::vector<Column> buffer_columns() {
  return {
      {.names = {"id", "Buffer ID", "Buffer", "Name", "Tensor"}},
      {.names = {"lower"}},
      {.names = {"upper"}},
      {.names = {"size", "Size (bytes)", "Size (B)", "Size in bytes", "Bytes", "nbytes"}},
      {.names = {"alignment", "align"}, .required = false},
  };
}

// A layout that leaves out a constraint looks as good as any other, so every column is warned of
// unless it is known to be a label. The first three are MiniMalloc's.
std::vector<UnreadColumn> unread_buffer_columns() {
  using enum UnreadColumn::Matters;
  return {
      {{"offset"}, if_set, ", so no buffer keeps a fixed place: gov chooses every offset"},
      {{"gaps"},
       if_set,
       ", so each buffer is live from lower to upper, and the arena may be larger"},
      {{"hint"}, if_set, ", so gov chooses every offset without it"},
      {{"Buffer ID", "Buffer", "Name", "Tensor", "Label", "Index", "Note", "Notes", "Comment",
        "Comments", "Description"},
       never},
      {{}, if_set, "; only id, lower, upper, size and alignment shape the layout"},
  };
}

std::string read_id(const TableReader &table) {
  const std::string_view text = table.text(id);
  if (text.empty())
    table.fail(id, "is empty; fill it in or delete the row");
  if (!is_utf8(text))
    table.fail(id, "is not UTF-8; save the file as UTF-8 or UTF-16");
  return std::string(text);
}

bool names_a_total(std::string_view text) {
  const std::string word = fold(text);
  return word == "total" || word == "totals" || word == "grandtotal";
}

gov_layout_item read_item(const TableReader &table, std::uint64_t align) {
  const std::uint64_t begin = table.whole_number(lower);
  const std::uint64_t end = table.whole_number(upper);
  if (end < begin)
    table.fail(upper,
               concat("is before lower, ", begin, "; a buffer is live for lower <= t < upper"));
  const std::uint64_t own = table.text(alignment).empty() ? 0 : table.whole_number(alignment);
  if (own != 0 && !std::has_single_bit(own))
    table.fail(alignment, "is not a power of two");
  return {table.bytes(buffer_size), std::max(own, align), begin, end};
}

} // namespace

Buffers read_buffers(const std::string &path, std::uint64_t align) {
  TableReader table(LineReader(path), buffer_columns(), unread_buffer_columns());
  Buffers buffers;
  buffers.name = table.name();
  std::unordered_map<std::string, std::uint64_t> lines;
  std::uint64_t sizes = 0;
  std::uint64_t paddings = 0;
  while (table.next()) {
    const auto [entry, is_new] = lines.emplace(read_id(table), table.line());
    if (!is_new)
      table.fail(id, concat("is also on line ", entry->second, "; give each buffer its own id"));
    const gov_layout_item item = read_item(table, align);
    if (buffers.items.size() > 1 && item.bytes == sizes && names_a_total(entry->first))
      table.fail(id, "has the sum of the sizes above it; delete a row of totals, or rename it");
    sizes += item.bytes;
    paddings += item.align - 1;
    if (item.bytes > GOV_LAYOUT_MAX_BYTES || sizes + paddings > GOV_LAYOUT_MAX_BYTES)
      table.fail(buffer_size, "takes the sum of sizes and alignments past 2^60 bytes");
    if (item.begin == item.end)
      buffers.never_live.add(table.line());
    if (const auto column = table.open_column())
      table.warn_of_open_cell(*column);
    buffers.ids.push_back(entry->first);
    buffers.items.push_back(item);
  }
  buffers.comment_like_a_row = table.comment_like_a_row();
  buffers.warnings = table.warnings();
  return buffers;
}

} // namespace gov::cli
