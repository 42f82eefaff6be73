// The workspace is the device memory that an executor's plans share. Their graphs contain its
// address, so that stays the same while it has any bytes. Only the thread that has the executor
// uses it.
#pragma once

#include "runtime/discard.hpp"
#include "runtime/region_handle.hpp"

namespace gov {

// It is a region, which grows and shrinks in place. Where the provider can have no regions, it is
// one buffer of the whole capacity.
class Workspace : Immovable {
public:
  Workspace(Provider &provider, uint64_t capacity, uint64_t align, gov_tag tag)
      : provider_(provider),
        request_{.bytes = capacity, .align = align, .tag = tag, .purpose = "plan"} {
    gov_region_options options{};
    options.capacity_bytes = capacity;
    options.tag = tag;
    if (provider.can_have_regions())
      region_ = RegionHandle::create(provider, options);
  }

  ~Workspace() { shrink_to(0); }

  [[nodiscard]] gov_address address() const {
    return region_ ? region_->address() : buffer_.address;
  }
  [[nodiscard]] uint64_t committed_bytes() const {
    return region_ ? region_->describe().mapped_bytes : buffer_.bytes;
  }

  void grow_to(uint64_t bytes) {
    if (region_)
      region_->resize(std::max(bytes, region_->describe().buffer.bytes), nullptr, {},
                      request_.purpose);
    else if (buffer_.id == 0)
      buffer_ = provider_.allocate(request_);
  }

  // The caller has no launch in flight, and has destroyed every graph that uses the bytes that go.
  void shrink_to(uint64_t bytes) noexcept {
    if (region_)
      region_->truncate(bytes);
    else if (bytes == 0 && buffer_.id != 0)
      free_buffer();
  }

private:
  // The driver tells of a graph's end a little after it is destroyed. Until then the buffer counts
  // as the graph's, and the claim that evicted it would be refused rather than wait for it.
  void free_buffer() noexcept {
    uint64_t of_others = 0;
    best_effort("reading statistics", [&] { of_others = provider_.inspector.stats().graph_bytes; });
    discard(provider_, buffer_, nullptr);
    const uint64_t bytes = std::exchange(buffer_, {}).bytes;
    Deadline deadline(policy::graph_notice_patience_ns);
    best_effort("waiting for a graph's end", [&] {
      while (provider_.inspector.stats().graph_bytes >= of_others + bytes && deadline.pause()) {
      }
    });
  }

  Provider &provider_;
  const Request request_;
  Ref<RegionHandle> region_;
  gov_buffer buffer_{};
};

} // namespace gov
