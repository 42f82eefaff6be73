// Calls a host's allocator, and keeps the books for it. A spin lock guards the table of its blocks.
#include "backend/injected.hpp"

#include "backend/arena_backend.hpp"
#include "device/callback.hpp"

namespace gov {
namespace {

constexpr const char *whose = "the injected allocator's";

void throw_if_failed(const gov_error &error) {
  if (error.status != GOV_OK)
    throw Error{error};
}

template <class Action>
gov_status status_of(gov_error *error, Action action) noexcept {
  try {
    action();
    return GOV_OK;
  } catch (...) {
    *error = current_error();
    return error->status;
  }
}

// It takes the same sizes and alignments as the arena, for which it stands in.
gov_status allocate_isolated(void *device, size_t bytes, size_t align, gov_address *out,
                             gov_error *error) {
  return status_of(error, [&] {
    require_power_of_two(align);
    *out = static_cast<Device *>(device)->allocate_alone(std::max<uint64_t>(bytes, 1),
                                                         std::max<uint64_t>(align, placement_step));
  });
}

gov_status free_isolated(void *device, gov_address address, size_t /*bytes*/, size_t /*align*/,
                         gov_error *error) {
  return status_of(error, [&] { static_cast<Device *>(device)->free_alone(address); });
}

} // namespace

std::unique_ptr<Backend> InjectedBackend::create(const InjectedParts &parts,
                                                 const Allocator &allocator) {
  gov_device theirs{UINT32_MAX, UINT32_MAX};
  throw_if_failed(call_host(parts.device, &parts.callbacks, whose, "device", [&](gov_error *) {
    allocator.table.device(allocator.self, &theirs);
    return GOV_OK;
  }));
  if (!same_device(theirs, parts.device.id()))
    fail(GOV_ERROR_WRONG_DEVICE, "the allocator is for %s, but this provider needs one for %s",
         DeviceName(theirs).text, DeviceName(parts.device.id()).text);
  return std::unique_ptr<Backend>(new InjectedBackend(parts, allocator, false));
}

std::unique_ptr<Backend> InjectedBackend::create_isolating(const InjectedParts &parts) {
  const Allocator platform{{0, 0, allocate_isolated, free_isolated, nullptr, nullptr},
                           &parts.device};
  return std::unique_ptr<Backend>(new InjectedBackend(parts, platform, true));
}

void InjectedBackend::shut_down() noexcept {
  call_destroy(device, &callbacks, allocator_.table.destroy, allocator_.self);
}

template <class Action>
void InjectedBackend::while_open(Action action) {
  if (!callbacks.run(action))
    fail(GOV_ERROR_CLOSED, "the provider is closed");
}

// The bytes are charged. If this throws, they have been refunded or quarantined.
gov_address InjectedBackend::take(uint64_t bytes, uint64_t align) {
  gov_address address = 0;
  AtScopeEnd refund([&] { account.refund(bytes); });
  throw_if_failed(call_host(device, &callbacks, whose, "allocate", [&](gov_error *theirs) {
    return allocator_.table.allocate(allocator_.self, bytes, align, &address, theirs);
  }));
  if (address == 0 && bytes != 0)
    fail(GOV_ERROR_CALLBACK,
         "the injected allocator reported success for %" PRIu64 " bytes, but gave no address",
         bytes);
  refund.dismiss();
  if (is_power_of_two(align) && address % align != 0) {
    give_back(address, bytes, align);
    fail(GOV_ERROR_CALLBACK,
         "the injected allocator gave %#" PRIx64 ", which is not aligned to %" PRIu64
         "; it must honour an alignment or refuse it",
         address, align);
  }
  return address;
}

void InjectedBackend::give_back(gov_address address, uint64_t bytes, uint64_t align) {
  const auto deallocate = [&](gov_error *theirs) {
    return allocator_.table.deallocate(allocator_.self, address, bytes, align, theirs);
  };
  const gov_error error =
      call_host(device, &callbacks, whose, "deallocate", deallocate, HostDuty::owed);
  if (error.status == GOV_OK)
    return account.refund(bytes);
  account.quarantine(bytes);
  throw make_error(error.status, error.native_code,
                   "%" PRIu64 " bytes at %#" PRIx64 " are quarantined, because %s", bytes, address,
                   error.message);
}

// Returns null if the budget refuses. All of gov's own memory is taken first, so that nothing can
// fail once the allocator has served.
Block *InjectedBackend::try_allocate(uint64_t bytes, uint64_t align) {
  Block *block = records.take();
  AtScopeEnd unused([&] { records.give(block); });
  AlignmentOf staging{{{0, block}, align}};
  if (!account.try_charge(bytes))
    return nullptr;
  block->start = take(bytes, align);
  block->size = bytes;
  unused.dismiss();
  account.note_peak();
  auto entry = staging.extract(staging.begin());
  entry.key().first = block->start;
  const std::scoped_lock lock(lock_);
  served_.insert(std::move(entry));
  return block;
}

// The allocator may have a pool of its own, so other providers' pages help only on a full device.
// Nobody knows how much it has left, so any one release may be enough.
Shortage InjectedBackend::shortage_of(uint64_t bytes) {
  uint64_t free = UINT64_MAX;
  best_effort("reading the device's free memory", [&] { free = source.free_bytes(); });
  bytes = std::max<uint64_t>(bytes, 1);
  const bool is_device_full = free < bytes + policy::full_device_margin;
  return {is_device_full ? Shortage::Of::device : Shortage::Of::allocator, bytes, bytes, 1};
}

// After a refusal, the allocator is asked again only when some memory has come back.
Block *InjectedBackend::allocate(uint64_t bytes, uint64_t align, Cache & /*cache*/, Claim &claim) {
  Block *block = nullptr;
  uint64_t refused_at = 0;
  const auto attempt = [&]() -> std::optional<Shortage> {
    const uint64_t changes = queue.finished() + claim.gains();
    if (claim.foreign_refusal && refused_at == changes)
      return claim.shortage();
    claim.foreign_refusal.reset();
    try {
      return claim.charge(bytes, [&] {
        while_open([&] { block = try_allocate(bytes, align); });
        return block != nullptr;
      });
    } catch (const Error &error) {
      if (error.status != GOV_ERROR_OUT_OF_MEMORY && error.status != GOV_ERROR_OVER_BUDGET)
        throw;
      claim.foreign_refusal = error;
      refused_at = changes;
      return shortage_of(bytes);
    }
  };
  return claim.run(attempt) ? block : nullptr;
}

Releaser::Outcome InjectedBackend::carry_out(Release &release) noexcept {
  auto *block = static_cast<Block *>(release.subject);
  const Range range = block->range();
  std::unique_lock lock(lock_);
  const auto entry = served_.extract({range.begin, block});
  lock.unlock();
  records.give(block);
  const auto reporting_failure = [&](auto action) {
    try {
      action();
      return Outcome::done;
    } catch (...) {
      failures.report_current_error("releasing a block of an injected allocator");
      return Outcome::failed;
    }
  };
  // Releases go through early on a lost device, so the host is told why.
  if (device.is_lost() && !std::exchange(has_reported_loss_, true))
    reporting_failure([&] { device.require_alive(); });
  return reporting_failure([&] {
    AtScopeEnd if_closed([&] { account.quarantine(range.size()); });
    while_open([&] {
      if_closed.dismiss();
      give_back(range.begin, range.size(), entry.mapped());
    });
  });
}

// Empty blocks may share an address with each other, or lie inside another block.
std::optional<gov_buffer> InjectedBackend::find(uint64_t address) {
  const std::scoped_lock lock(lock_);
  const Block *empty_here = nullptr;
  for (auto at = served_.lower_bound({address + 1, nullptr}); at != served_.begin();) {
    const Block *block = (--at)->first.second;
    if (block->size != 0)
      return buffers.at(block->range().contains(address) ? block : empty_here, address);
    if (block->start == address && block->id != 0)
      empty_here = block;
  }
  return buffers.at(empty_here, address);
}

void InjectedBackend::grant(uint64_t /*peers*/) {
  fail(GOV_ERROR_UNSUPPORTED, "an injected allocator's memory is its own to share");
}

// The worker may have taken one block from the queue, so only the live ones are counted.
void InjectedBackend::validate(Census &census) {
  const std::scoped_lock lock(lock_);
  for (const auto &[key, align] : served_) {
    GOV_REQUIRE(key.second->start == key.first && !key.second->index);
    if (key.second->id != 0)
      census.existing.push_back(key.second);
  }
}

} // namespace gov
