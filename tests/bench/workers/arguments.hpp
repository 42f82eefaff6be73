// What goes into a worker, and what comes out.
#pragma once

#include <map>
#include <string>

namespace gov::bench {

class Arguments {
public:
  // Each is KEY=VALUE. This and the getters throw std::invalid_argument.
  Arguments(int argc, char **argv);

  const std::string &text(const std::string &key) const;
  double number(const std::string &key) const { return std::stod(text(key)); }

private:
  std::map<std::string, std::string> values_;
};

using Figures = std::map<std::string, double>;

// Each worker defines this. The shared main() prints the figures as JSON.
Figures run_worker(const Arguments &arguments);

} // namespace gov::bench
