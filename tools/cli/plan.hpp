// A static layout for a file's buffers, through the public ABI.
#pragma once

#include "input/buffers.hpp"

#include <optional>

namespace gov::cli {

// What a second of --seconds buys. It is less than a processor does in a second, so that the count
// and not the clock ends most searches, and their results repeat.
constexpr std::uint64_t effort_per_second = 400'000'000;

struct PlanOptions {
  std::uint64_t align = 1;
  std::uint64_t effort = 0;
  std::uint64_t timeout_ns = 0;
};

struct Plan {
  std::vector<std::uint64_t> offsets;
  gov_layout_result result{};
  bool timed_out = false;
};

// From the arguments as typed. Throws InputError.
PlanOptions parse_plan_options(const std::string &align, const std::optional<std::string> &seconds,
                               const std::optional<std::string> &effort);

Plan make_plan(const Buffers &buffers, const PlanOptions &options);

} // namespace gov::cli
