// RMM's log format: its columns, its actions, and how its rows differ from the other lines that a
// program prints to the same file.
#pragma once

#include "input/table.hpp"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace gov::cli {

enum TraceField : std::uint8_t { action, pointer, size, stream, time, tag };

// In the order of TraceField. A replay has no use for the notes, which are Time and Tag.
std::vector<Column> trace_columns(bool with_notes);

enum class Action : std::uint8_t { allocate, free, failure };

std::optional<Action> parse_action(std::string_view cell);

// For a table with the columns above.
const RowFinder &log_row_finder();

} // namespace gov::cli
