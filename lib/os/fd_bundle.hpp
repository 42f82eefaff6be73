// A bundle lets one file descriptor stand for all the exported pages of a region. A device gives a
// descriptor for each page. gov sends those in one message on a socket, and hands out the socket's
// receiving end, which can be passed on and read any number of times.
//
// An FdBundle is plain data, and belongs to one thread.
#pragma once

#include "os/message.hpp"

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
  static constexpr size_t most_pages = most_message_descriptors;

  std::vector<Descriptor> pages;

  // wrap() makes the one descriptor. unwrap() reads it, and leaves it fit to be read again.
  [[nodiscard]] Descriptor wrap() const;
  static FdBundle unwrap(int descriptor);
};

} // namespace gov
