// The warnings about an input file. Standard error, JSON and the page all take them from here.
#pragma once

#include "input/buffers.hpp"
#include "input/trace.hpp"

#include <string>
#include <vector>

namespace gov::cli {

// The parts of the file that the trace leaves out: other lines, columns, and a cut end.
std::vector<Warning> reading_warnings(const Trace &trace);

// Each starts with the file's name. A replay skips the failures in a log, and a page shows them.
std::vector<std::string> warnings_of(const Trace &trace, bool skips_failures = true);
std::vector<std::string> warnings_of(const Buffers &buffers);

} // namespace gov::cli
