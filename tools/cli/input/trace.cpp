#include "input/trace.hpp"

#include "input/notes.hpp"
#include "input/table.hpp"
#include "text.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_map>
#include <utility>

namespace gov::cli {
namespace {

enum TraceField : std::uint8_t { action, pointer, size, stream, time, tag };

std::vector<Column> trace_columns(bool with_notes) {
  std::vector<Column> columns{
      {.names = {"Action", "Event", "Operation", "Op"}},
      {.names = {"Pointer", "Ptr", "Address", "Addr"}},
      {.names = {"Size", "Size (bytes)", "Size (B)", "Size in bytes", "Bytes", "nbytes"}},
      {.names = {"Stream", "Stream ID", "CUDA stream"}, .required = false},
  };
  if (with_notes) {
    columns.push_back({.names = {"Time", "Timestamp"}, .required = false});
    columns.push_back({.names = {"Tag"}, .required = false});
  }
  return columns;
}

class TraceBuilder {
public:
  TraceBuilder(LineReader lines, TraceNotes *notes)
      : table_(std::move(lines), trace_columns(notes != nullptr)), notes_(notes) {}

  Trace build() && {
    while (table_.next())
      add_row();
    free_the_rest();
    trace_.name = table_.name();
    trace_.streams = streams_.size();
    if (notes_ != nullptr) {
      notes_->handles.resize(streams_.size());
      for (const auto &[handle, index] : streams_)
        notes_->handles[index] = handle;
    }
    return std::move(trace_);
  }

private:
  void add_row() {
    if (notes_ != nullptr)
      notes_->clock.advance(table_.text(time), table_.line());
    const std::string name = fold(table_.text(action));
    if (name == "allocate" || name == "alloc")
      add_allocation();
    else if (name == "free" || name == "deallocate")
      add_free();
    else if (name == "allocatefailure")
      add_failure();
    else
      table_.fail(action, "is not allocate, free or allocate failure; correct or delete the row");
  }

  void add_failure() {
    note(trace_.logged_failures);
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
      note(trace_.missing_frees);
      free_where_allocated(old->second);
    }
    if (__builtin_add_overflow(live_bytes_, bytes, &live_bytes_))
      table_.fail(size, "takes the live bytes past 64 bits; correct or delete the row");
    trace_.peak_live_bytes = std::max(trace_.peak_live_bytes, live_bytes_);
    ++trace_.allocations;

    const std::size_t index = trace_.steps.size();
    push({.bytes = bytes, .slot = take_slot(), .stream = row_stream(), .allocates = true},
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
      note(trace_.unknown_frees);
      return;
    }
    push_free(block->second, row_stream(), table_.line());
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

  std::uint16_t row_stream() {
    const std::uint64_t handle = table_.text(stream).empty() ? 0 : table_.pointer(stream);
    const auto entry = streams_.try_emplace(handle, static_cast<std::uint16_t>(streams_.size()));
    if (streams_.size() > max_trace_streams)
      table_.fail(stream, concat("is one more than the limit of ", max_trace_streams,
                                 " streams; replay a part of the log"));
    return entry.first->second;
  }

  void note(Oddity &oddity) const {
    if (oddity.count++ == 0)
      oddity.first_line = table_.line();
  }

  TableReader table_;
  TraceNotes *notes_;
  Trace trace_;
  std::unordered_map<std::uint64_t, std::size_t> live_; // pointer to the step that allocated it
  std::map<std::uint64_t, std::uint16_t> streams_;
  std::vector<std::uint32_t> free_slots_;
  std::uint64_t live_bytes_ = 0;
};

} // namespace

Trace read_trace(const std::string &path) {
  return TraceBuilder(LineReader(path), nullptr).build();
}

Trace read_trace(LineReader lines, TraceNotes &notes) {
  return TraceBuilder(std::move(lines), &notes).build();
}

} // namespace gov::cli
