#include "replay/replay.hpp"

#include "replay/allocator.hpp"
#include "replay/pass.hpp"
#include "text.hpp"

#include <algorithm>
#include <utility>

namespace gov::cli {
namespace {

class Replay {
public:
  Replay(const Trace &trace, const ReplayOptions &options, const ProgressCallback &progress)
      : trace_(trace), options_(options), progress_(progress) {}

  ReplayResult run() && {
    measure();
    if (options_.verify)
      verify();
    return std::move(result_);
  }

  void allocated(std::size_t step, const gov_buffer &buffer) {
    if (verifier_ != nullptr)
      verifier_->allocated(step, buffer);
  }

  void freeing(std::size_t step, const gov_buffer &buffer) {
    if (verifier_ != nullptr)
      verifier_->freeing(step, buffer);
  }

  void refused(std::size_t step) {
    if (result_.first_failure.empty())
      result_.first_failure = concat(trace_.name, ':', trace_.lines[step], ": ",
                                     ProviderAllocator::last_refusal().message);
  }

  void advanced(std::size_t steps_done) const {
    progress_(pass_number_, 1 + warm_passes + (options_.verify ? 1 : 0),
              static_cast<double>(steps_done) / static_cast<double>(trace_.steps.size()));
  }

private:
  void measure() {
    ProviderAllocator allocator(options_.device, options_.limit_bytes, trace_.streams);
    result_.first_pass_seconds = next_pass(allocator).seconds;
    gov_stats stats = allocator.stats();
    result_.pages_moved = stats.pages_moved;

    result_.warm_ns_per_pair = measure_warm_ns_per_pair(trace_, [&] {
      const Pass pass = next_pass(allocator);
      const gov_stats before = std::exchange(stats, allocator.stats());
      result_.warm_pages_moved = stats.pages_moved - before.pages_moved;
      return pass;
    });
    result_.peak_committed_bytes = stats.peak_committed_bytes;
  }

  // On a provider of its own, so that the copies change no figure and the arena's growth is
  // checked.
  void verify() {
    ProviderAllocator allocator(options_.device, options_.limit_bytes, trace_.streams);
    Verifier verifier(trace_, allocator);
    verifier_ = &verifier;
    next_pass(allocator);
    verifier_ = nullptr;
    result_.verdict = verifier.verdict();
  }

  Pass next_pass(ProviderAllocator &allocator) {
    ++pass_number_;
    const Pass pass = run_pass(trace_, allocator, *this);
    result_.failed_allocations = std::max(result_.failed_allocations, pass.failed_allocations);
    return pass;
  }

  const Trace &trace_;
  const ReplayOptions &options_;
  const ProgressCallback &progress_;
  Verifier *verifier_ = nullptr;
  int pass_number_ = 0;
  ReplayResult result_;
};

} // namespace

ReplayResult replay(const Trace &trace, const ReplayOptions &options,
                    const ProgressCallback &progress) {
  return Replay(trace, options, progress).run();
}

} // namespace gov::cli
