// The commands, with their arguments as typed. Each gives its exit status, or throws.
#pragma once

#include <string>

namespace gov::cli {

struct InfoArguments {
  bool json = false;
};

struct ReplayArguments {
  std::string trace;
  std::string device = "cuda:0";
  std::string limit = "0";
  bool verify = false;
  bool json = false;
};

int info_command(const InfoArguments &arguments);
int replay_command(const ReplayArguments &arguments);

} // namespace gov::cli
