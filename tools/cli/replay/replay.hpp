// What `gov replay` measures.
#pragma once

#include "input/trace.hpp"
#include "replay/verifier.hpp"

#include <gov/gov.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace gov::cli {

struct ReplayOptions {
  gov_device device{};
  std::uint64_t limit_bytes = 0;
  bool verify = false;
};

struct ReplayResult {
  std::uint64_t failed_allocations = 0;   // in the pass that had most
  std::string first_failure;              // "FILE:LINE: gov's message", or empty
  std::uint64_t peak_committed_bytes = 0; // over the timed passes
  std::uint64_t pages_moved = 0;          // in the first pass
  std::uint64_t warm_pages_moved = 0;     // in the last timed pass
  double first_pass_seconds = 0;
  double warm_ns_per_pair = 0;
  std::optional<Verdict> verdict;
};

// Hears which pass is running, from 1, of how many, and the share of it that is done.
using ProgressCallback = std::function<void(int pass, int passes, double done)>;

ReplayResult replay(const Trace &trace, const ReplayOptions &options,
                    const ProgressCallback &progress);

} // namespace gov::cli
