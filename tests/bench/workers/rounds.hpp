// Timing several ways to do one thing in one process, in turns, so that drift falls on all alike.
#pragma once

#include "arguments.hpp"
#include "replay/pass.hpp"

#include <chrono>
#include <functional>
#include <vector>

namespace gov::bench {

using Ways = std::map<std::string, std::function<void()>>;

template <class Action>
double seconds_of(const Action &action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The median time of each way, in microseconds, after three rounds to warm up.
inline Figures median_microseconds(const Ways &ways, int rounds) {
  std::map<std::string, std::vector<double>> times;
  for (int round = -3; round < rounds; ++round)
    for (const auto &[name, way] : ways)
      if (const double seconds = seconds_of(way); round >= 0)
        times[name].push_back(seconds * 1e6);
  Figures figures;
  for (auto &[name, values] : times)
    figures[name] = cli::median(values);
  return figures;
}

} // namespace gov::bench
