// Frees the buffers of pools. Such a buffer goes back to the cache that allocated it, and waits for
// no graph. The graphs are noted in that cache instead, and the pool's end waits for them. Once the
// pool is released, a free waits for what that end waits for, and its block then becomes idle.
//
// Thread-safe, with no state of its own.
#pragma once

#include "heap/buffers.hpp"
#include "heap/heap.hpp"
#include "order/release_queue.hpp"

namespace gov {

class PoolFrees final : public Releaser {
public:
  struct Parts {
    Timelines &timelines;
    ReleaseQueue &queue;
    Buffers &buffers;
    Heap &heap;
    Releaser &arena; // it makes a block idle
  };

  explicit PoolFrees(const Parts &parts) : Releaser({false, true}), parts_(parts) {}

  // The buffer is from a pool. `freer` is the cache of the stream that the free is made on, or
  // null. `is_drained` says that the whole device has just been waited for.
  void free(const gov_buffer &buffer, const Cache *freer, bool is_drained);

  Outcome carry_out(Release &release) noexcept override;

private:
  bool try_free(const gov_buffer &buffer, const Cache *freer, bool is_drained);

  const Parts parts_;
};

} // namespace gov
