// Single copies and fills, checked against their buffers and recorded as uses of them.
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
