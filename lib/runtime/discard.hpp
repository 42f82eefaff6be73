// Frees a buffer that gov allocated for itself, where no caller could be told of a failure. Any
// thread may use it, with no lock held.
#pragma once

#include "runtime/provider.hpp"

namespace gov {

// A free that the provider's worker tries until it goes through.
class LateFree final : public DeferredTask {
public:
  LateFree(Provider &provider, const gov_buffer &buffer) : provider_(provider), buffer_(buffer) {}

  bool try_finish() override {
    const auto free = [&] { provider_.deallocate(buffer_, nullptr); };
    if (!best_effort("freeing a buffer of gov's own",
                     [&] { unless(GOV_ERROR_UNKNOWN_BUFFER, free); }))
      return false;
    delete this;
    return true;
  }

private:
  Provider &provider_;
  const gov_buffer buffer_;
};

// All work on the buffer is on its allocating stream, or is a recorded use.
inline void discard(Provider &provider, const gov_buffer &buffer, Stream *stream) noexcept {
  if (best_effort("freeing a buffer of gov's own", [&] { provider.deallocate(buffer, stream); }))
    return;
  best_effort("leaving a free to the worker", [&] {
    auto task = std::make_unique<LateFree>(provider, buffer);
    provider.retain();
    provider.finish(*task.release(), false);
  });
}

} // namespace gov
