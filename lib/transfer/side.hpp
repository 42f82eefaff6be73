// A side is all the sources of a batch, or all its destinations. It finds out what memory each
// range is in, and whether the batch may use that. It remembers the last allocation, so most
// entries cost two comparisons. It belongs to the thread that checks the batch.
#pragma once

#include "runtime/provider.hpp"

namespace gov {

class Side {
public:
  enum class Wants : uint8_t { device, pinned, any_host };

  // gov's buffers are added to `used` as they are met.
  Side(bool written, Wants wants, Device &device, const registry::Reader &providers,
       std::vector<registry::Found> &used)
      : name_(written ? "to" : "from"), written_(written), wants_(wants), device_(device),
        providers_(providers), used_(used) {}

  // Throws unless the range may be copied. True if it is in the same allocation as the one before.
  bool check(uint64_t address, uint64_t bytes) {
    if (info_.mapped.contains(address) && bytes <= info_.mapped.end - address && address != 0)
      return true;
    look_up(address, bytes);
    return false;
  }

  // These two describe the range that was checked last.
  [[nodiscard]] bool is_pageable() const { return info_.kind == MemoryKind::pageable; }
  [[nodiscard]] bool is_seen_by_kernels() const { return info_.seen_by_kernels; }

private:
  void look_up(uint64_t address, uint64_t bytes);
  AddressInfo describe(const registry::Found &found);
  AddressInfo ask_device(Range range);
  void require_kind(uint64_t address) const;

  const char *name_;
  bool written_;
  Wants wants_;
  Device &device_;
  const registry::Reader &providers_;
  std::vector<registry::Found> &used_;
  Provider *likely_ = nullptr;
  AddressInfo info_{MemoryKind::unmapped, {}, {}};
};

} // namespace gov
