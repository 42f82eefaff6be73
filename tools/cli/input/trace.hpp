// An RMM log, resolved so that replaying it needs no look-up: pointers become dense slots, and
// stream handles dense indexes.
#pragma once

#include "input/warning.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace gov::cli {

// The host device runs a thread for each.
constexpr std::size_t max_trace_streams = 4096;

struct Step {
  std::uint64_t bytes; // on a free, those of the allocation
  std::uint32_t slot;  // holds one block at a time
  std::uint16_t stream;
  bool allocates;
};

struct Trace {
  std::string name;
  std::vector<Step> steps;          // in row order; every block is freed by the last
  std::vector<std::uint64_t> lines; // of each step; a free that the log lacks has its allocation's
  std::size_t slots = 0;
  std::size_t streams = 0;
  std::uint64_t allocations = 0;
  std::uint64_t peak_live_bytes = 0;
  std::uint64_t never_freed = 0;
  Oddity unknown_frees;          // skipped
  Oddity missing_frees;          // a live pointer is allocated again, so its block is freed first
  Oddity logged_failures;        // skipped, since the program got no memory
  Oddity other_lines;            // skipped, since they are not part of the log
  std::uint64_t cut_line = 0;    // the skipped last line of a log that is cut short, or 0
  std::vector<Warning> warnings; // of ignored columns, and of a last cell that may be cut
};

// "-" is standard input. Throws InputError.
Trace read_trace(const std::string &path);

class LineReader;
struct TraceNotes;

Trace read_trace(LineReader lines);

// Also reads the columns and rows that a replay has no use for.
Trace read_trace(LineReader lines, TraceNotes &notes);

} // namespace gov::cli
