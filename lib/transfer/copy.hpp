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

// An address on some device, which need not be in one of gov's buffers.
struct DeviceAddress {
  uint64_t address;
  gov_device device;
  const char *name;
};

void upload(Stream &stream, Place to, const void *from, uint64_t bytes);
void download(Stream &stream, void *to, Place from, uint64_t bytes);
void copy_within(Stream &stream, Place to, Place from, uint64_t bytes);
// This one records no use, since a provider can follow only the streams of its own device.
void copy_between(Stream &stream, DeviceAddress to, DeviceAddress from, uint64_t bytes);
void fill(Stream &stream, Place to, uint8_t value, uint64_t bytes);

} // namespace gov
