// A sum of the frees that have not completed, for a claim that must decide whether to wait for
// them.
#pragma once

#include "order/wait_list.hpp"

namespace gov {

struct PendingFrees {
  // The bytes that time alone will bring back.
  uint64_t bytes = 0;
  // The part of those that may have been freed before the moment that the claim asked about. A busy
  // stream always has pending frees, so only the earlier ones are sure to end.
  uint64_t earlier_bytes = 0;
  // A stream with frees that will not complete until the host synchronises it.
  std::optional<StreamHandle> unfenced;

  void add(uint64_t freed, bool is_earlier) {
    bytes += freed;
    earlier_bytes += is_earlier ? freed : 0;
  }

  // Adds a free that waits for `holds`, unless one of them would never end by itself. No spin lock
  // may be held.
  void add(const WaitList &holds, uint64_t freed, bool is_earlier) {
    const bool will_end = holds.all([&](const WaitPoint &hold) {
      if (hold.reached() || !hold.timeline->is_awaitable())
        return hold.reached();
      const bool is_fenced = hold.epoch <= hold.timeline->awaitable_epoch();
      if (!is_fenced)
        unfenced = hold.timeline->handle();
      return is_fenced;
    });
    if (will_end)
      add(freed, is_earlier);
  }

  // Adds another holder's, of which at most `most` bytes can help.
  void add(const PendingFrees &other, uint64_t most) {
    bytes += std::min(most, other.bytes);
    earlier_bytes += std::min(most, other.earlier_bytes);
    unfenced = unfenced ? unfenced : other.unfenced;
  }
};

} // namespace gov
