// This file finds out what an address is, first from gov's providers and then from the device. The
// caller has the registry locked for reading.
#include "transfer/side.hpp"

namespace gov {

// Describes one of gov's own buffers, and adds it to those that the batch uses. For a destination,
// the read-only prefix is left out of the mapped range.
AddressInfo Side::describe(const registry::Found &found) {
  const Range range{found.buffer.address, found.buffer.address + found.buffer.bytes};
  AddressInfo info{MemoryKind::elsewhere, range, range, true};
  const bool on_host = found.buffer.device.kind == GOV_DEVICE_HOST;
  if (&found.provider->device != &device_) {
    if (on_host)
      info.kind = MemoryKind::pageable;
    return info;
  }
  found.provider->life.require_awake();
  used_.push_back(found);
  if (written_)
    info.mapped.begin += found.provider->inspector.read_only_bytes(found.buffer);
  if (on_host)
    info.kind = MemoryKind::any;
  else
    info.kind = found.provider->is_pinned ? MemoryKind::pinned : MemoryKind::device;
  // Registered memory may have another address on the device.
  if (info.kind == MemoryKind::pinned && !found.provider->has_one_address())
    info.seen_by_kernels = device_.inspect(range.begin).seen_by_kernels;
  return info;
}

// Describes memory that is not gov's, as far as is needed to cover the range.
AddressInfo Side::ask_device(Range range) {
  AddressInfo info = device_.inspect(range.begin);
  // With no known bounds, the answer holds for this range only.
  if (info.allocation.begin == 0)
    info.mapped = range;
  // Virtual memory is one allocation of many pages, and may have holes.
  while (info.mapped.end < range.end && range.end <= info.allocation.end) {
    const AddressInfo next = device_.inspect(info.mapped.end);
    if (next.kind != info.kind || next.mapped.end <= info.mapped.end)
      break;
    info.mapped.end = next.mapped.end;
  }
  return info;
}

void Side::require_kind(uint64_t address) const {
  const auto refuse = [&](gov_status status, const char *problem) {
    fail(status, "`%s` (%#" PRIx64 ") %s; the stream is on %s", name_, address, problem,
         DeviceName(device_.id()).text);
  };
  const MemoryKind kind = info_.kind;
  if (kind == MemoryKind::any)
    return;
  if (kind == MemoryKind::unmapped)
    refuse(GOV_ERROR_INVALID_ARGUMENT, "is a reserved address with no memory mapped");
  if (kind == MemoryKind::elsewhere)
    refuse(GOV_ERROR_WRONG_DEVICE, "is memory of another device or context");
  if (wants_ == Wants::device && kind != MemoryKind::device)
    refuse(GOV_ERROR_INVALID_ARGUMENT, "is not device memory, as the batch's direction needs");
  if (wants_ != Wants::device && kind == MemoryKind::device)
    refuse(GOV_ERROR_INVALID_ARGUMENT, "is not host memory, as the batch's direction needs");
  if (wants_ == Wants::pinned && kind == MemoryKind::pageable)
    refuse(GOV_ERROR_INVALID_ARGUMENT,
           "is not pinned; take it from a pinned provider, or pass GOV_BATCH_PAGEABLE");
}

void Side::look_up(uint64_t address, uint64_t bytes) {
  if (address == 0)
    fail(GOV_ERROR_INVALID_ARGUMENT, "`%s` is null, with %" PRIu64 " bytes to copy", name_, bytes);
  if (bytes >= max_bytes || address + bytes < address)
    fail(GOV_ERROR_INVALID_ARGUMENT, "%" PRIu64 " bytes at `%s` (%#" PRIx64 ") overflow", bytes,
         name_, address);
  std::optional<registry::Found> found;
  if (const std::optional<gov_buffer> buffer =
          likely_ ? likely_->inspector.find(address) : std::nullopt)
    found = {likely_, *buffer};
  else
    found = providers_.find(address);

  if (found) {
    likely_ = found->provider;
    info_ = describe(*found);
  } else if (providers_.covers(address)) {
    fail(GOV_ERROR_UNKNOWN_BUFFER, "`%s` (%#" PRIx64 ") is in gov's memory, but in no live buffer",
         name_, address);
  } else {
    info_ = ask_device({address, address + bytes});
    // A caller that allows pageable memory may reuse it as soon as the call returns. Calling it
    // pageable makes the batch wait on the host device too.
    if (info_.kind == MemoryKind::any && wants_ == Wants::any_host)
      info_.kind = MemoryKind::pageable;
  }
  require_kind(address);
  if (address < info_.mapped.begin)
    fail(GOV_ERROR_INVALID_ARGUMENT, "`%s` (%#" PRIx64 ") is read-only", name_, address);
  if (bytes > info_.mapped.end - address)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "%" PRIu64 " bytes at `%s` (%#" PRIx64 ") reach %" PRIu64
         " past the end of its allocation",
         bytes, name_, address, address + bytes - info_.mapped.end);
}

} // namespace gov
