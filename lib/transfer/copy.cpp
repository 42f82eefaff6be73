// This file checks the buffers of one copy or fill, and queues it. It has no shared state, and no
// lock is held while the device is called.
#include "transfer/copy.hpp"

#include "runtime/provider.hpp"

namespace gov {
namespace {

// A slice is a range that has been checked to lie in a live buffer.
struct Slice {
  Provider &provider;
  const gov_buffer &buffer;
  Range range;

  uint64_t use_on(Stream &stream) const {
    provider.buffers.record_use(buffer, provider.user(stream));
    return range.begin;
  }
};

// Finds the provider of a buffer, which is most often the stream's own. Locking the buffer throws
// if it is not live.
Provider &provider_of(Stream &stream, const gov_buffer &buffer) {
  if (!stream.provider().buffers.owns(buffer)) {
    const registry::Reader providers;
    if (Provider *other = providers.owner(buffer)) {
      other->buffers.lock(buffer);
      return *other;
    }
  }
  stream.provider().buffers.lock(buffer);
  return stream.provider();
}

Slice checked_slice(Stream &stream, Place place, uint64_t bytes) {
  stream.require_usable();
  Provider &provider = provider_of(stream, place.buffer);
  if (&provider.device != &stream.device())
    fail(GOV_ERROR_WRONG_DEVICE, "`%s` is on %s, but the stream is on %s", place.name,
         DeviceName(provider.device.id()).text, DeviceName(stream.device().id()).text);
  if (place.offset > place.buffer.bytes || bytes > place.buffer.bytes - place.offset)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "%" PRIu64 " bytes at offset %" PRIu64 " reach past the end of `%s`, which has %" PRIu64,
         bytes, place.offset, place.name, place.buffer.bytes);
  provider.life.require_awake();
  const uint64_t start = place.buffer.address + place.offset;
  return {provider, place.buffer, {start, start + bytes}};
}

Slice checked_target(Stream &stream, Place place, uint64_t bytes) {
  const Slice slice = checked_slice(stream, place, bytes);
  if (const uint64_t read_only = slice.provider.inspector.read_only_bytes(place.buffer);
      bytes != 0 && place.offset < read_only)
    fail(GOV_ERROR_INVALID_ARGUMENT, "the first %" PRIu64 " bytes of `%s` are read-only", read_only,
         place.name);
  return slice;
}

// Gives the address of a copy's host side. If that lies in one of gov's buffers, it is checked and
// recorded as a use like any other.
uint64_t use_host(Stream &stream, const void *pointer, bool written, uint64_t bytes) {
  const char *name = written ? "to" : "from";
  if (!pointer)
    fail(GOV_ERROR_INVALID_ARGUMENT, "`%s` is null, with %" PRIu64 " bytes to copy", name, bytes);
  const uint64_t address = as_address(pointer);
  const std::optional<registry::Found> found = registry::Reader().find(address);
  if (!found)
    return address;
  const Place place{found->buffer, address - found->buffer.address, name};
  const bool plain_memory =
      found->buffer.device.kind == GOV_DEVICE_HOST && &found->provider->device != &stream.device();
  if (plain_memory)
    return address;
  return (written ? checked_target : checked_slice)(stream, place, bytes).use_on(stream);
}

// Calls `queue` on the target, for work that treats it as device memory. The driver does such work
// on pinned memory only within one page, so a pinned target is cut at its pages.
template <class Queue>
void each_piece(Stream &stream, const Slice &target, Queue queue) {
  for (Range piece{target.use_on(stream), 0}; piece.begin < target.range.end;
       piece.begin = piece.end) {
    piece.end = target.range.end;
    if (target.provider.is_pinned)
      piece.end = std::min(piece.end, stream.device().inspect(piece.begin).mapped.end);
    queue(piece);
  }
}

// Checks one side of a copy between devices, as far as gov knows that memory.
Device &checked_device(const Stream &stream, DeviceAddress side, uint64_t bytes) {
  if (side.device.kind != stream.device().id().kind)
    fail(GOV_ERROR_WRONG_DEVICE, "`%s` is on %s, which is of another kind than the stream's %s",
         side.name, DeviceName(side.device).text, DeviceName(stream.device().id()).text);
  Device &device = open_device(side.device);
  if (bytes == 0)
    return device;
  if (side.address == 0 || bytes >= max_bytes || side.address > UINT64_MAX - bytes)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "`%s` is %#" PRIx64 ", where there cannot be %" PRIu64 " bytes", side.name, side.address,
         bytes);
  const registry::Reader providers;
  if (const std::optional<registry::Found> found = providers.find(side.address)) {
    const gov_buffer &buffer = found->buffer;
    if (!same_device(buffer.device, side.device))
      fail(GOV_ERROR_WRONG_DEVICE, "`%s` is on %s, and not on %s", side.name,
           DeviceName(buffer.device).text, DeviceName(side.device).text);
    if (side.address + bytes > buffer.address + buffer.bytes)
      fail(GOV_ERROR_INVALID_ARGUMENT,
           "%" PRIu64 " bytes at `%s` reach past the end of its buffer, which has %" PRIu64, bytes,
           side.name, buffer.bytes);
    found->provider->life.require_awake();
  }
  return device;
}

} // namespace

void upload(Stream &stream, Place to, const void *from, uint64_t bytes) {
  const Slice target = checked_target(stream, to, bytes);
  if (bytes == 0)
    return;
  const uint64_t source = use_host(stream, from, false, bytes);
  stream.device().copy(stream.handle(), CopyKind::upload, target.use_on(stream), source, bytes);
}

void download(Stream &stream, void *to, Place from, uint64_t bytes) {
  const Slice source = checked_slice(stream, from, bytes);
  if (bytes == 0)
    return;
  const uint64_t target = use_host(stream, to, true, bytes);
  stream.device().copy(stream.handle(), CopyKind::download, target, source.use_on(stream), bytes);
}

void copy_within(Stream &stream, Place to, Place from, uint64_t bytes) {
  const Slice target = checked_target(stream, to, bytes);
  const Slice source = checked_slice(stream, from, bytes);
  if (bytes == 0)
    return;
  if (target.range.overlaps(source.range))
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "the %" PRIu64 " bytes at offsets %" PRIu64 " and %" PRIu64
         " overlap; copy through a second buffer",
         bytes, to.offset, from.offset);
  const auto copy = [&, start = source.use_on(stream)](CopyKind kind, Range piece) {
    stream.device().copy(stream.handle(), kind, piece.begin,
                         start + (piece.begin - target.range.begin), piece.size());
  };
  if (source.provider.is_pinned) {
    each_piece(stream, target, [&](Range piece) { copy(CopyKind::upload, piece); });
  } else {
    target.use_on(stream);
    copy(target.provider.is_pinned ? CopyKind::download : CopyKind::within, target.range);
  }
}

void copy_between(Stream &stream, DeviceAddress to, DeviceAddress from, uint64_t bytes) {
  stream.require_usable();
  Device &target = checked_device(stream, to, bytes);
  Device &source = checked_device(stream, from, bytes);
  if (&stream.device() != &target && &stream.device() != &source)
    fail(GOV_ERROR_WRONG_DEVICE, "the stream is on %s, which has neither side of the copy",
         DeviceName(stream.device().id()).text);
  if (bytes == 0)
    return;
  if (Range{to.address, to.address + bytes}.overlaps({from.address, from.address + bytes}))
    fail(GOV_ERROR_INVALID_ARGUMENT, "the %" PRIu64 " bytes at `to` and `from` overlap", bytes);
  stream.device().copy_between(stream.handle(), to.address, target, from.address, source, bytes);
}

void fill(Stream &stream, Place to, uint8_t value, uint64_t bytes) {
  const Slice target = checked_target(stream, to, bytes);
  if (bytes != 0)
    each_piece(stream, target, [&](Range piece) {
      stream.device().fill(stream.handle(), piece.begin, value, piece.size());
    });
}

} // namespace gov
