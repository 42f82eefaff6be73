// The tuning of reports and of the trace log. These are constants.
#pragma once

#include "base/bytes.hpp"

#include <cstddef>

namespace gov::policy {

// A report's map stops at this many runs of like blocks, which keeps the text short.
constexpr size_t most_map_runs = 4096;
// It also stops at this many blocks, because every stream is locked out during the walk.
constexpr size_t most_map_blocks = 32768;
// A refusal walks only this many. Programs retry after refusals, and most never ask for the report.
constexpr size_t most_refusal_map_blocks = 256;

// The trace log is written when it has this many bytes, so that writing costs little for each row.
constexpr size_t trace_buffer_bytes = 64 * KiB;
// It is also written this often, which bounds what a crash can lose.
constexpr uint64_t trace_interval_ns = 1'000'000'000;

} // namespace gov::policy
