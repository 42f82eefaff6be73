// These are single copies and fills. Each is checked against its buffers, and recorded as a use of
// them so that a free waits for it. Any thread may call them, with no lock held.
#pragma once

#include "runtime/stream.hpp"

namespace gov {

// A place in a buffer. `name` is the argument that it came from.
struct Place {
  const gov_buffer &buffer;
  uint64_t offset;
  const char *name;
};

void upload(Stream &stream, Place to, const void *from, uint64_t bytes);
void download(Stream &stream, void *to, Place from, uint64_t bytes);
void copy_within(Stream &stream, Place to, Place from, uint64_t bytes);
void fill(Stream &stream, Place to, uint8_t value, uint64_t bytes);

} // namespace gov
