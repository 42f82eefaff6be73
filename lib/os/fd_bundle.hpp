// Exported pages as one file descriptor. A device gives one for each page, so they are left in a
// message on a socket, whose end can be passed on and peeked at any number of times.
#pragma once

#include "os/file.hpp"

#include <cstdint>
#include <vector>

namespace gov {

// What the receiver is told about the pages. These bytes go into the message as they are.
struct BundleLabel {
  uint32_t device_kind = 0;
  uint32_t pinned = 0;
  uint64_t page_bytes = 0;
  uint64_t bytes = 0;
};

struct FdBundle : BundleLabel {
  // What Linux lets one message carry.
  static constexpr size_t most_pages = 253;

  std::vector<Descriptor> pages;

  [[nodiscard]] Descriptor wrap() const;
  static FdBundle unwrap(int descriptor);
};

} // namespace gov
