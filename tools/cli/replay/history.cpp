#include "replay/history.hpp"

#include "replay/allocator.hpp"
#include "text.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace gov::cli {
namespace {

struct Tally {
  std::uint64_t live = 0, buffers = 0, peak = 0;

  void count(const Step &step) {
    live = step.allocates ? live + step.bytes : live - step.bytes;
    buffers = step.allocates ? buffers + 1 : buffers - 1;
    peak = std::max(peak, live);
  }
};

class Recorder {
public:
  Recorder(const Trace &trace, const TraceNotes &notes, std::uint64_t limit_bytes)
      : trace_(trace), notes_(notes), allocator_({GOV_DEVICE_HOST, 0}, limit_bytes, trace.streams),
        slots_(trace.slots), tags_(notes.tags.names().size()), streams_(trace.streams) {
    history_.limit = limit_bytes;
    history_.span = notes.clock.usable() ? notes.clock.now_us() : std::max<std::size_t>(end_, 1);
  }

  History record() && {
    auto failure = notes_.failures.begin();
    for (std::size_t index = 0; index <= end_; ++index) {
      for (; failure != notes_.failures.end() && failure->steps_before == index; ++failure)
        note_failure(*failure);
      if (index < end_)
        take_step(index);
    }
    reach(history_.span, history_.span);
    for (Share &share : history_.moment.tags)
      share.peak = tags_[share.tag].peak;
    for (Share &share : history_.moment.streams)
      share.peak = streams_[share.tag].peak;
    put_in_order(history_.moment);
    // What the log never frees would keep the provider, and its addresses, for good.
    for (const Slot &slot : slots_)
      if (slot.held)
        allocator_.deallocate(slot.buffer, slot.buffer.bytes, slot.stream);
    return std::move(history_);
  }

private:
  struct Slot {
    gov_buffer buffer{};
    std::uint32_t tag = 0;
    std::uint16_t stream = 0;
    bool held = false; // by the replay
  };

  bool replaying() const { return history_.last_line == 0; }

  // Columns in which nothing happens keep the level that they start with.
  History::Column &reach(std::uint64_t time_us, std::size_t steps) {
    const auto position = static_cast<double>(notes_.clock.usable() ? time_us : steps);
    const auto column =
        static_cast<std::size_t>(position / static_cast<double>(history_.span) * history_columns);
    while (history_.columns.size() <= std::min(column, history_columns - 1))
      history_.columns.push_back({all_.live, all_.live, committed_, replaying()});
    return history_.columns.back();
  }

  void take_step(std::size_t index) {
    const Step &step = trace_.steps[index];
    const auto [time_us, tag] = notes_.steps[index];
    History::Column &column = reach(time_us, index);
    Slot &slot = slots_[step.slot];
    if (step.allocates) {
      slot = {.tag = tag, .stream = step.stream};
      slot.held = replaying() && allocate(slot, step.bytes, trace_.lines[index]);
    } else if (std::exchange(slot.held, false)) {
      allocator_.deallocate(slot.buffer, step.bytes, step.stream);
    }
    all_.count(step);
    tags_[tag].count(step);
    streams_[slot.stream].count(step);
    column.least_live = std::min(column.least_live, all_.live);
    column.most_live = std::max(column.most_live, all_.live);
    if (all_.live == trace_.peak_live_bytes && history_.moment_line == 0)
      keep_moment(GOV_REPORT_NOW, trace_.lines[index]);
  }

  void note_failure(const TraceNotes::Failure &failure) {
    reach(failure.time_us, failure.steps_before).logged_failure = true;
    if (&failure != notes_.failures.data())
      return;
    history_.live_at_logged_failure = all_.live;
    Slot slot{.tag = failure.tag, .stream = failure.stream};
    if (history_.limit != 0 && replaying() && allocate(slot, failure.bytes, failure.line))
      allocator_.deallocate(slot.buffer, failure.bytes, failure.stream);
  }

  bool allocate(Slot &slot, std::uint64_t bytes, std::uint64_t line) {
    const bool served = allocator_.allocate(slot.buffer, bytes, slot.stream);
    // Unlike the provider's statistics, this polls no stream, and so changes nothing.
    auto budget = sized<gov_budget_stats>();
    call(gov_budget_read_stats, gov_provider_budget(allocator_.provider()), &budget);
    committed_ = budget.used_bytes;
    History::Column &column = history_.columns.back();
    column.committed = std::max(column.committed, committed_);
    history_.peak_committed = std::max(history_.peak_committed, committed_);
    if (served)
      return true;
    column.refused = true;
    if (++history_.refusals == 1)
      keep_refusal(slot, bytes, line);
    if (history_.refusals == max_replay_refusals)
      history_.last_line = line;
    return false;
  }

  void keep_refusal(const Slot &slot, std::uint64_t bytes, std::uint64_t line) {
    // A size that no device could serve is a bad argument, which leaves no report.
    const gov_error &error = ProviderAllocator::last_refusal();
    keep_moment(error.status == GOV_ERROR_INVALID_ARGUMENT ? GOV_REPORT_NOW
                                                           : GOV_REPORT_LAST_REFUSAL,
                line);
    Refusal refusal = history_.moment.refusal.value_or(Refusal{});
    if (!history_.moment.refusal) {
      refusal.message = error.message;
      refusal.kind = "allocate";
      refusal.refused_by = "address_space";
      refusal.bytes = bytes;
    }
    refusal.tag_name = notes_.tags.names()[slot.tag];
    refusal.stream = format_address(notes_.handles[slot.stream]);
    history_.moment.refusal = std::move(refusal);
  }

  // The report gives the free memory. The live blocks come from here, since a log may have more
  // of them, and more tags, than a report can hold.
  void keep_moment(std::uint32_t which, std::uint64_t line) {
    char *text = nullptr;
    call(gov_provider_report, allocator_.provider(), which, &text);
    const std::unique_ptr<char, void (*)(char *)> owner(text, gov_text_free);
    if (text == nullptr)
      throw std::runtime_error(ProviderAllocator::last_refusal().message);
    Snapshot &moment = history_.moment = parse_snapshot(text, "the replay's report");
    history_.moment_line = line;
    history_.moment_column = history_.columns.size() - 1;

    std::erase_if(moment.map, [](const Run &run) { return run.state == Run::State::live; });
    for (const Slot &slot : slots_)
      if (slot.held)
        moment.map.push_back({slot.buffer.address, slot.buffer.bytes, slot.tag, Run::State::live});
    moment.budgets.clear();
    moment.tags.clear();
    moment.streams.clear();
    for (std::uint32_t i = 0; i < tags_.size(); ++i)
      moment.tags.push_back({notes_.tags.names()[i], tags_[i].live, tags_[i].buffers, 0, 0, i});
    for (std::uint32_t i = 0; i < streams_.size(); ++i)
      moment.streams.push_back(
          {format_address(notes_.handles[i]), streams_[i].live, streams_[i].buffers, 0, 0, i});
  }

  const Trace &trace_;
  const TraceNotes &notes_;
  const std::size_t end_ = trace_.steps.size() - trace_.never_freed; // of the log's own steps
  ProviderAllocator allocator_;
  std::vector<Slot> slots_;
  Tally all_;
  std::vector<Tally> tags_, streams_;
  std::uint64_t committed_ = 0;
  History history_;
};

} // namespace

History record_history(const Trace &trace, const TraceNotes &notes, std::uint64_t limit_bytes) {
  return Recorder(trace, notes, limit_bytes).record();
}

} // namespace gov::cli
