// The processes of one `gov run` share a file, the run's record, which the variable GOV_RUN names.
// From it the command learns whether any of them used gov, and they learn which traces are taken.
//
// Each entry ends with a zero byte. An empty entry says that a process has asked for memory, and
// any other is the path of a trace. The command may be of another release, so that must not change.
//
// Any thread may call these functions. Processes take turns through a lock on the file.
#pragma once

#include <string>

namespace gov::run_record {

// Whether the process belongs to a run.
bool is_kept();

// Writes at once, so that it does not matter how the process ends. Outside a run it does nothing.
void note_use() noexcept;

// Returns `path` to the first in the run that asks for it. Others get a path beside it that has
// their process's id, such as run.4711.csv for run.csv.
std::string take_trace_path(const std::string &path);

} // namespace gov::run_record
