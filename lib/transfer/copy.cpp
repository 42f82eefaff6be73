#include "transfer/copy.hpp"

#include "provider/provider.hpp"

namespace gov {
namespace {

Range checked_range(Stream &stream, Place place, uint64_t bytes) {
  stream.require_usable();
  stream.provider().require_live(place.buffer);
  if (place.offset > place.buffer.bytes || bytes > place.buffer.bytes - place.offset)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "%" PRIu64 " bytes at offset %" PRIu64 " reach past the end of `%s`, which has %" PRIu64,
         bytes, place.offset, place.name, place.buffer.bytes);
  const uint64_t start = place.buffer.address + place.offset;
  return {start, start + bytes};
}

uint64_t checked_host(const void *pointer, const char *name, uint64_t bytes) {
  if (!pointer && bytes != 0)
    fail(GOV_ERROR_INVALID_ARGUMENT, "`%s` is null, with %" PRIu64 " bytes to copy", name, bytes);
  return as_address(pointer);
}

Device &device_after_use(Stream &stream, Place place) {
  stream.provider().record_use(place.buffer, stream);
  return stream.provider().device();
}

} // namespace

void upload(Stream &stream, Place to, const void *from, uint64_t bytes) {
  const Range target = checked_range(stream, to, bytes);
  const uint64_t source = checked_host(from, "from", bytes);
  if (bytes != 0)
    device_after_use(stream, to)
        .copy(stream.handle(), CopyKind::upload, target.begin, source, bytes);
}

void download(Stream &stream, void *to, Place from, uint64_t bytes) {
  const Range source = checked_range(stream, from, bytes);
  const uint64_t target = checked_host(to, "to", bytes);
  if (bytes != 0)
    device_after_use(stream, from)
        .copy(stream.handle(), CopyKind::download, target, source.begin, bytes);
}

void copy_within(Stream &stream, Place to, Place from, uint64_t bytes) {
  const Range target = checked_range(stream, to, bytes);
  const Range source = checked_range(stream, from, bytes);
  if (bytes == 0)
    return;
  if (target.overlaps(source))
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "the %" PRIu64 " bytes at offsets %" PRIu64 " and %" PRIu64
         " overlap; copy through a second buffer",
         bytes, to.offset, from.offset);
  stream.provider().record_use(from.buffer, stream);
  device_after_use(stream, to)
      .copy(stream.handle(), CopyKind::within, target.begin, source.begin, bytes);
}

void fill(Stream &stream, Place to, uint8_t value, uint64_t bytes) {
  const Range target = checked_range(stream, to, bytes);
  if (bytes != 0)
    device_after_use(stream, to).fill(stream.handle(), target.begin, value, bytes);
}

} // namespace gov
