#include "arguments.hpp"

#include <nlohmann/json.hpp>

#include <iostream>
#include <stdexcept>

namespace gov::bench {

Arguments::Arguments(int argc, char **argv) {
  for (int i = 1; i < argc; ++i) {
    const std::string argument = argv[i];
    const std::size_t equals = argument.find('=');
    if (equals == std::string::npos)
      throw std::invalid_argument(argument + " is not KEY=VALUE");
    values_[argument.substr(0, equals)] = argument.substr(equals + 1);
  }
}

const std::string &Arguments::text(const std::string &key) const {
  const auto found = values_.find(key);
  if (found == values_.end())
    throw std::invalid_argument("the argument " + key + "=VALUE is missing");
  return found->second;
}

} // namespace gov::bench

int main(int argc, char **argv) {
  try {
    const nlohmann::json figures = gov::bench::run_worker({argc, argv});
    std::cout << figures << '\n' << std::flush;
    return 0;
  } catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
