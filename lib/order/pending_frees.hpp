// A sum of the frees that have not completed. A claim uses it to decide whether to wait for them.
// It is a plain value, which belongs to the thread that is adding it up.
#pragma once

#include "order/wait_list.hpp"

namespace gov {

struct PendingFrees {
  // The bytes that time alone will bring back.
  uint64_t bytes = 0;
  // The part of those that may have been freed before the moment that the claim asked about. A busy
  // stream always has pending frees, so only the earlier ones are sure to end.
  uint64_t earlier_bytes = 0;
  // Idle bytes that these frees may turn into whole pages. A live buffer can still keep each page.
  uint64_t idle_bytes = 0;
  // A stream with frees that will not complete until the host synchronises it.
  std::optional<StreamHandle> unfenced;

  // The most that the earlier frees can give back, and the most that all of them can.
  [[nodiscard]] uint64_t best_of_earlier() const {
    return earlier_bytes == 0 ? 0 : earlier_bytes + idle_bytes;
  }
  [[nodiscard]] uint64_t best_of_all() const { return bytes + idle_bytes; }

  void add(uint64_t freed, bool is_earlier) {
    bytes += freed;
    earlier_bytes += is_earlier ? freed : 0;
  }

  // Adds a free that waits for `waits`, unless one of them would never end by itself. No spin lock
  // may be held.
  void add(const WaitList &waits, uint64_t freed, bool is_earlier) {
    const bool will_end = waits.all([&](const WaitPoint &point) {
      if (point.reached() || !point.timeline->is_awaitable())
        return point.reached();
      const bool is_fenced = point.epoch <= point.timeline->awaitable_epoch();
      if (!is_fenced)
        unfenced = point.timeline->handle();
      return is_fenced;
    });
    if (will_end)
      add(freed, is_earlier);
  }

  // Adds another holder's, of which at most `most` bytes can help.
  void add(const PendingFrees &other, uint64_t most) {
    bytes += std::min(most, other.bytes);
    earlier_bytes += std::min(most, other.earlier_bytes);
    idle_bytes += std::min(excess(most, other.bytes), other.idle_bytes);
    unfenced = unfenced ? unfenced : other.unfenced;
  }
};

} // namespace gov
