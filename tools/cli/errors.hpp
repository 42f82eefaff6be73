// How the command ends.
#pragma once

#include <stdexcept>

namespace gov::cli {

constexpr int exit_ok = 0;
constexpr int exit_allocation_failed = 1;
constexpr int exit_bad_input = 2;
constexpr int exit_fault = 3; // damaged memory, or any error that is not the input's
// gov run gives these for its command, as a shell does.
constexpr int exit_cannot_run = 126;
constexpr int exit_not_found = 127;

// Something that the user can put right: an argument, a file, or the choice of device.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

} // namespace gov::cli
