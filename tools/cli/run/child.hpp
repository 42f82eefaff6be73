// Runs a command as a child, so that to its caller it is as if gov run were that command.
#pragma once

#include "commands.hpp"

namespace gov::cli {

struct Ending {
  int start_error = 0; // the errno, if the command could not be started
  int status = 0;      // as waitpid gives it
};

// Passes signals on until the command has ended. They stay blocked afterwards, so that a late one
// cannot cut short what gov run has left to do. The command is killed if gov run is.
Ending run_child(const RunArguments &arguments);

// Returns the exit status in `status`. If that has a fatal signal, this process dies of it instead.
int end_as(int status);

} // namespace gov::cli
