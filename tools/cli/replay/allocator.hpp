// A provider of its own and some streams, as a StreamAllocator.
#pragma once

#include "device.hpp"

#include <gov/gov.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace gov::cli {

class ProviderAllocator {
public:
  using Block = gov_buffer;

  ProviderAllocator(gov_device device, std::uint64_t limit_bytes, std::size_t streams,
                    std::uint32_t stream_flags = GOV_STREAM_NO_CAPTURE);

  // Threads may call this and `deallocate` at once.
  bool allocate(Block &block, std::uint64_t bytes, std::size_t index) {
    gov_error error;
    return gov_provider_allocate(provider(), bytes, alignment, stream(index), 0, &block, &error) ==
               GOV_OK ||
           refuse(error);
  }

  void deallocate(const Block &block, std::uint64_t /*bytes*/, std::size_t index) {
    call(gov_provider_deallocate, provider(), &block, stream(index));
  }

  void synchronize();

  gov_stats stats() const;

  // Why `allocate` last gave false on this thread.
  static const gov_error &last_refusal();

  gov_provider *provider() const { return provider_.get(); }
  gov_stream *stream(std::size_t index) const { return streams_[index].get(); }

private:
  static constexpr std::size_t alignment = 256; // as RMM and cuMemAlloc give

  struct Release {
    void operator()(gov_provider *provider) const;
    void operator()(gov_stream *stream) const { gov_stream_release(stream); }
  };

  // Gives false if the error is a lack of memory, and throws otherwise.
  static bool refuse(const gov_error &error);

  std::unique_ptr<gov_provider, Release> provider_;
  std::vector<std::unique_ptr<gov_stream, Release>> streams_;
};

} // namespace gov::cli
