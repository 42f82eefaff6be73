// The device memory that an executor's plans share. Its address stays while it has any bytes.
#pragma once

#include "provider/region.hpp"

namespace gov {

// A region; or where there can be none, one buffer of the whole capacity.
class Workspace : Immovable {
public:
  Workspace(Provider &provider, uint64_t capacity, uint64_t align, gov_tag tag)
      : provider_(provider),
        request_{.bytes = capacity, .align = align, .tag = tag, .purpose = "plan"} {
    gov_region_options options{};
    options.capacity_bytes = capacity;
    options.tag = tag;
    if (provider.can_have_regions())
      region_ = Region::create(provider, options);
  }

  // A region waits out the graphs by itself.
  ~Workspace() {
    if (!region_)
      shrink_to(0);
  }

  [[nodiscard]] gov_address address() const {
    return region_ ? region_->address() : buffer_.address;
  }
  [[nodiscard]] uint64_t held_bytes() const {
    return region_ ? region_->describe().mapped_bytes : buffer_.bytes;
  }

  void grow_to(uint64_t bytes) {
    if (region_)
      region_->resize(std::max(bytes, region_->describe().buffer.bytes), nullptr, {},
                      request_.purpose);
    else if (buffer_.id == 0)
      buffer_ = provider_.allocate(request_);
  }

  // No launch is in flight, and no graph that is left touches what goes.
  void shrink_to(uint64_t bytes) noexcept {
    if (region_)
      region_->truncate(bytes);
    else if (bytes == 0 && buffer_.id != 0 &&
             succeeds([&] { provider_.deallocate(buffer_, nullptr); }))
      buffer_ = {};
  }

private:
  Provider &provider_;
  const Request request_;
  Ref<Region> region_;
  gov_buffer buffer_{};
};

} // namespace gov
