#include "plan.hpp"

#include "device.hpp"
#include "errors.hpp"
#include "input/numbers.hpp"
#include "text.hpp"

#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>

namespace gov::cli {
namespace {

std::uint64_t value_of(const char *flag, const std::string &text, Parsed parsed) {
  if (parsed.complaint != nullptr)
    throw InputError(concat(flag, ' ', quote(text), ' ', parsed.complaint));
  return parsed.value;
}

Parsed parse_align(const std::string &text) {
  Parsed align = parse_size(text);
  if (align.complaint == nullptr &&
      (!std::has_single_bit(align.value) || align.value > GOV_LAYOUT_MAX_BYTES))
    align.complaint = "is not a power of two up to 2^60; write 1 for no alignment";
  return align;
}

Parsed parse_microseconds(const std::string &text) {
  double seconds = -1;
  const char *const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, seconds).ptr != end || !(seconds >= 0 && seconds <= 1e9))
    return {.complaint = "is not a number from 0 to 1000000000; write it as in 5 or 0.25"};
  return {.value = static_cast<std::uint64_t>(std::llround(seconds * 1e6))};
}

Parsed parse_effort(const std::string &text) {
  const Parsed effort = parse_whole_number(text, true);
  return effort.complaint == nullptr
             ? effort
             : Parsed{.complaint = "is not a whole number of 64 bits; write it in plain digits"};
}

} // namespace

PlanOptions parse_plan_options(const std::string &align, const std::optional<std::string> &seconds,
                               const std::optional<std::string> &effort) {
  PlanOptions options{value_of("--align", align, parse_align(align)), effort_per_second};
  if (effort)
    options.effort = value_of("--effort", *effort, parse_effort(*effort));
  if (seconds) {
    const std::uint64_t micros = value_of("--seconds", *seconds, parse_microseconds(*seconds));
    options.timeout_ns = micros * 1000;
    if (!effort || micros == 0)
      options.effort = micros * (effort_per_second / 1'000'000);
  }
  return options;
}

Plan make_plan(const Buffers &buffers, const PlanOptions &options) {
  auto limits = sized<gov_layout_options>();
  limits.effort = options.effort;
  limits.timeout_ns = options.timeout_ns;
  Plan plan{std::vector<std::uint64_t>(buffers.items.size()), sized<gov_layout_result>()};
  const auto start = std::chrono::steady_clock::now();
  call(gov_layout_compute, buffers.items.data(), buffers.items.size(), &limits, plan.offsets.data(),
       &plan.result);
  const std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - start;
  plan.timed_out = options.timeout_ns != 0 &&
                   static_cast<std::uint64_t>(taken.count()) >= options.timeout_ns &&
                   plan.result.effort_spent < options.effort &&
                   plan.result.arena_bytes > plan.result.lower_bound_bytes;
  return plan;
}

} // namespace gov::cli
