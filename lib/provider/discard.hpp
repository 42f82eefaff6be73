// Freeing a buffer of gov's own, where a failure has nobody to go to.
#pragma once

#include "provider/provider.hpp"

namespace gov {

// A free that the provider's worker tries until it goes through.
class LateFree final : public DeferredTask {
public:
  LateFree(Provider &provider, const gov_buffer &buffer) : provider_(provider), buffer_(buffer) {}

  bool try_finish() override {
    try {
      provider_.deallocate(buffer_, nullptr);
    } catch (...) {
      if (current_error().status != GOV_ERROR_UNKNOWN_BUFFER)
        return false;
    }
    delete this;
    return true;
  }

private:
  Provider &provider_;
  const gov_buffer buffer_;
};

// All work on the buffer is on its allocating stream, or is a recorded use.
inline void discard(Provider &provider, const gov_buffer &buffer, Stream *stream) noexcept {
  if (succeeds([&] { provider.deallocate(buffer, stream); }))
    return;
  succeeds([&] {
    auto chore = std::make_unique<LateFree>(provider, buffer);
    provider.retain();
    provider.finish_later(*chore.release());
  });
}

} // namespace gov
