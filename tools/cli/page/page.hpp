// The page of `gov report`: one HTML file with no script, whose size does not grow with the input.
#pragma once

#include "replay/history.hpp"

#include <string>

namespace gov::cli {

std::string snapshot_page(const std::string &name, const Snapshot &snapshot);
std::string trace_page(const Trace &trace, const TraceNotes &notes, const History &history);

// Its parts, as HTML.

std::string history_chart(const History &history, bool by_time);
std::string address_map(const Snapshot &snapshot);

// The colour of the tag that is at this place in a snapshot's order.
std::string tag_colour(std::size_t place);

// The cause of a snapshot's refusal, and what would help.
std::string explain_refusal(const Snapshot &snapshot, const Refusal &refusal, bool replayed);

} // namespace gov::cli
