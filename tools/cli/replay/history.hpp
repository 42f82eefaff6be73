// One replay of a log on the host device, boiled down to what a page can show.
#pragma once

#include "input/notes.hpp"
#include "input/snapshot.hpp"
#include "input/trace.hpp"

#include <cstdint>
#include <vector>

namespace gov::cli {

constexpr std::size_t history_columns = 960;

// The library writes a report at each refusal, which is too slow for a million of them.
constexpr std::uint64_t max_replay_refusals = 100;

struct History {
  // The extremes of one slice of the log, so that no peak is lost however brief.
  struct Column {
    std::uint64_t least_live = 0;
    std::uint64_t most_live = 0;
    std::uint64_t committed = 0;
    bool replayed = false;       // the replay came this far
    bool refused = false;        // in the replay
    bool logged_failure = false; // when the log was made
  };

  std::vector<Column> columns;
  std::uint64_t span = 1; // microseconds if the log's clock is usable, and otherwise steps
  std::uint64_t limit = 0;
  std::uint64_t peak_committed = 0;
  std::uint64_t refusals = 0;
  std::uint64_t last_line = 0; // where too many refusals ended the replay, or 0
  std::uint64_t live_at_logged_failure = 0;

  // At the replay's first refusal or, with none, at the peak of live bytes.
  Snapshot moment;
  std::uint64_t moment_line = 0;
  std::size_t moment_column = 0;
};

// Live bytes over time are the log's own, and all else is the replay's. Under a limit, the first
// allocation that failed in the log is tried too, to find its cause.
History record_history(const Trace &trace, const TraceNotes &notes, std::uint64_t limit_bytes);

} // namespace gov::cli
