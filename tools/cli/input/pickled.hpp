// Opens an input that may be PyTorch's memory snapshot, which is a Python pickle. The command reads
// no pickle itself. It runs the converter of gov's Python package, and reads the log from that.
#pragma once

#include "input/lines.hpp"
#include "input/warning.hpp"

#include <string>
#include <vector>

namespace gov::cli {

struct Input {
  LineReader lines;
  std::vector<Warning> warnings; // the converter's
};

// A snapshot gives the lines of its log, and any other file its own. Throws InputError.
Input open_input(const std::string &path);

} // namespace gov::cli
