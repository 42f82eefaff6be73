// Frees the buffers of pools. Such a buffer goes back to the cache that allocated it, and waits for
// no graph. The graphs are noted in that cache instead, and the pool's end waits for them.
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
  };

  explicit PoolFrees(const Parts &parts) : Releaser({false, true}), parts_(parts) {}

  // Returns false, with the buffer still live, if it has no pool or its pool has been released.
  // `freer` is the cache of the stream that the free is made on, or null.
  bool try_free(const gov_buffer &buffer, const Cache *freer);

  Outcome carry_out(Release &release) noexcept override;

private:
  const Parts parts_;
};

} // namespace gov
