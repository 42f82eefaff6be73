#include "input/trace.hpp"

#include "input/log_format.hpp"
#include "input/notes.hpp"
#include "input/numbers.hpp"
#include "input/table.hpp"
#include "text.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <unordered_map>
#include <utility>

namespace gov::cli {
namespace {

std::vector<UnreadColumn> unread_trace_columns() {
  using enum UnreadColumn::Matters;
  return {
      {{"Device", "Device ID", "GPU", "GPU ID", "Process", "Process ID", "PID", "Rank", "Pool"},
       if_it_varies,
       ", so all rows are replayed in one arena; make a log for each of its values"},
      {{"Alignment", "Align"}, if_set, ", so every block is aligned to 256 bytes"},
      {{"Unit", "Units"}, if_set, ", so every size is taken as bytes"},
      {{"Count"}, if_set, ", so every row is taken as one block of its size"},
  };
}

// Whether only more digits would make this a number, as with "", "0x" and "1 04".
bool is_unfinished_number(std::string_view text) {
  const auto is_number_with = [&](const char *more) {
    return parse_whole_number(concat(text, more), true).complaint == nullptr;
  };
  return !is_number_with("") && std::ranges::any_of(std::array{"0", "00", "000"}, is_number_with);
}

class TraceBuilder {
public:
  TraceBuilder(LineReader lines, TraceNotes *notes)
      : table_(std::move(lines), trace_columns(notes != nullptr), unread_trace_columns(),
               &log_row_finder()),
        notes_(notes) {}

  Trace build() && {
    while (table_.next())
      if (keeps_open_cell())
        add_row();
    free_the_rest();
    trace_.name = table_.name();
    trace_.other_lines = table_.other_lines();
    trace_.cut_line = table_.cut_line();
    trace_.warnings = table_.warnings();
    trace_.streams = streams_.size();
    if (notes_ != nullptr) {
      notes_->handles.resize(streams_.size());
      for (const auto &[handle, index] : streams_)
        notes_->handles[index] = handle;
    }
    return std::move(trace_);
  }

private:
  enum class Cell : std::uint8_t { whole, cut, unknown };

  // A file can stop in its last cell because of a crash, or because an editor wrote no line end.
  // Returns false if the row is skipped as cut.
  bool keeps_open_cell() {
    const std::optional<std::size_t> column = table_.open_column();
    if (!column)
      return true;
    const Cell cell = judge_open_cell(*column);
    if (cell == Cell::cut)
      table_.skip_cut_row();
    if (cell == Cell::unknown)
      table_.warn_of_open_cell(*column);
    return cell != Cell::cut;
  }

  // A cell that can be read is never taken as cut, since the file may be whole.
  Cell judge_open_cell(std::size_t column) const {
    const std::string_view text = table_.text(column);
    const std::optional<Action> row_action = parse_action(table_.text(action));
    if (column == action)
      return row_action ? Cell::whole : Cell::cut;
    if (column == stream)
      return judge_open_stream(text);
    if (column != pointer && column != size)
      return Cell::whole;

    // A free that agrees with its allocation has lost nothing.
    const Parsed address = parse_pointer(table_.text(pointer));
    const auto block = live_.find(address.value);
    const bool frees_block = row_action == Action::free && block != live_.end();
    if (column == pointer) {
      const bool allocates_null = row_action == Action::allocate && address.value == 0 &&
                                  parse_whole_number(table_.text(size), true).value != 0;
      if (address.complaint != nullptr || allocates_null)
        return Cell::cut;
      return frees_block ? Cell::whole : Cell::unknown;
    }
    if (row_action == Action::free && text.empty())
      return Cell::whole;
    if (frees_block && parse_whole_number(text, true).value == trace_.steps[block->second].bytes)
      return Cell::whole;
    return is_unfinished_number(text) ? Cell::cut : Cell::unknown;
  }

  // A log has few streams, so a last row that names an earlier row's stream is most likely whole.
  Cell judge_open_stream(std::string_view text) const {
    if (!text.empty() && parse_pointer(text).complaint != nullptr)
      return Cell::cut;
    return std::ranges::any_of(stream_names_, [&](const auto &each) { return each.second == text; })
               ? Cell::whole
               : Cell::unknown;
  }

  void add_row() {
    if (notes_ != nullptr)
      notes_->clock.advance(table_.text(time), table_.line());
    const std::optional<Action> row_action = parse_action(table_.text(action));
    if (row_action == Action::allocate)
      add_allocation();
    else if (row_action == Action::free)
      add_free();
    else if (row_action == Action::failure)
      add_failure();
    else
      table_.fail(action, "is not allocate, free or allocate failure; correct or delete the row");
  }

  void add_failure() {
    trace_.logged_failures.add(table_.line());
    if (notes_ != nullptr)
      notes_->failures.push_back({.steps_before = trace_.steps.size(),
                                  .line = table_.line(),
                                  .bytes = table_.bytes(size),
                                  .time_us = notes_->clock.now_us(),
                                  .tag = row_tag(),
                                  .stream = row_stream()});
  }

  void add_allocation() {
    const std::uint64_t address = table_.pointer(pointer);
    const std::uint64_t bytes = table_.bytes(size);
    if (address == 0 && bytes != 0)
      table_.fail(pointer, "is null, but the size is not 0; if the allocation failed, make the "
                           "action \"allocate failure\"");
    if (const auto old = live_.find(address); old != live_.end()) {
      trace_.missing_frees.add(table_.line());
      free_where_allocated(old->second);
    }
    if (__builtin_add_overflow(live_bytes_, bytes, &live_bytes_))
      table_.fail(size, "takes the live bytes past 64 bits; correct or delete the row");
    trace_.peak_live_bytes = std::max(trace_.peak_live_bytes, live_bytes_);
    ++trace_.allocations;

    const std::size_t index = trace_.steps.size();
    push({.bytes = bytes, .slot = take_slot(), .stream = step_stream(), .allocates = true},
         table_.line(), row_tag());
    // RMM gives every empty block the null pointer, so no later row can name this one.
    if (address == 0)
      free_where_allocated(index);
    else
      live_[address] = index;
  }

  void add_free() {
    const std::uint64_t address = table_.pointer(pointer);
    // The allocation's size is the one that counts, but a bad cell is a sign of a bad row.
    if (!table_.text(size).empty())
      table_.bytes(size);
    if (address == 0)
      return;
    const auto block = live_.find(address);
    if (block == live_.end()) {
      trace_.unknown_frees.add(table_.line());
      return;
    }
    push_free(block->second, step_stream(), table_.line());
    live_.erase(block);
  }

  // In order of allocation, so that a replay does not depend on a hash table's order.
  void free_the_rest() {
    std::vector<std::size_t> rest;
    rest.reserve(live_.size());
    for (const auto &[address, index] : live_)
      rest.push_back(index);
    std::ranges::sort(rest);
    for (const std::size_t index : rest)
      free_where_allocated(index);
    trace_.never_freed = rest.size();
  }

  void free_where_allocated(std::size_t allocation) {
    push_free(allocation, trace_.steps[allocation].stream, trace_.lines[allocation]);
  }

  void push_free(std::size_t allocation, std::uint16_t on_stream, std::uint64_t line) {
    const Step block = trace_.steps[allocation];
    push({.bytes = block.bytes, .slot = block.slot, .stream = on_stream, .allocates = false}, line,
         notes_ != nullptr ? notes_->steps[allocation].tag : 0);
    live_bytes_ -= block.bytes;
    free_slots_.push_back(block.slot);
  }

  void push(const Step &step, std::uint64_t line, std::uint32_t its_tag) {
    trace_.steps.push_back(step);
    trace_.lines.push_back(line);
    if (notes_ != nullptr)
      notes_->steps.push_back({notes_->clock.now_us(), its_tag});
  }

  std::uint32_t row_tag() { return notes_ != nullptr ? notes_->tags.find(table_.literal(tag)) : 0; }

  std::uint32_t take_slot() {
    if (free_slots_.empty()) {
      if (trace_.slots > std::numeric_limits<std::uint32_t>::max())
        table_.fail(pointer, "is one live block too many; replay a part of the log");
      return static_cast<std::uint32_t>(trace_.slots++);
    }
    const std::uint32_t slot = free_slots_.back();
    free_slots_.pop_back();
    return slot;
  }

  // Only steps count, so that a log's last row is judged alike with and without notes.
  std::uint16_t step_stream() {
    const std::uint16_t index = row_stream();
    stream_names_.try_emplace(index, table_.text(stream));
    return index;
  }

  std::uint16_t row_stream() {
    const std::uint64_t handle = table_.text(stream).empty() ? 0 : table_.pointer(stream);
    const auto entry = streams_.try_emplace(handle, static_cast<std::uint16_t>(streams_.size()));
    if (streams_.size() > max_trace_streams)
      table_.fail(stream, concat("is one more than the limit of ", max_trace_streams,
                                 " streams; replay a part of the log"));
    return entry.first->second;
  }

  TableReader table_;
  TraceNotes *notes_;
  Trace trace_;
  std::unordered_map<std::uint64_t, std::size_t> live_; // pointer to the step that allocated it
  std::map<std::uint64_t, std::uint16_t> streams_;
  std::map<std::uint16_t, std::string> stream_names_; // as each one's first step wrote it
  std::vector<std::uint32_t> free_slots_;
  std::uint64_t live_bytes_ = 0;
};

} // namespace

Trace read_trace(const std::string &path) { return read_trace(LineReader(path)); }

Trace read_trace(LineReader lines) { return TraceBuilder(std::move(lines), nullptr).build(); }

Trace read_trace(LineReader lines, TraceNotes &notes) {
  return TraceBuilder(std::move(lines), &notes).build();
}

} // namespace gov::cli
