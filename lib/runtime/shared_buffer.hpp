// A shared buffer is what a gov_shared points to: a place in a mapping of an exporter's pages. The
// mapping is an imported region, and all open buffers on the same pages use the same one. So a
// thousand small tensors cost a few pages' addresses and descriptors, and not a thousand pages'.
//
// It never changes once it is open, so any thread may use it.
#pragma once

#include "runtime/region_handle.hpp"

struct gov_shared {};

namespace gov {

class SharedBuffer final : public gov_shared, Immovable {
public:
  SharedBuffer(Provider &provider, const Ticket &ticket);

  void release() { delete this; }
  [[nodiscard]] uint64_t address() const { return address_; }

private:
  struct Mapping;

  std::shared_ptr<Mapping> mapping_;
  uint64_t address_ = 0;
};

} // namespace gov
