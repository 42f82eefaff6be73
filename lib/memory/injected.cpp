#include "memory/injected.hpp"

#include "device/callback.hpp"

namespace gov {
namespace {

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
    if (!is_power_of_two(align))
      fail(GOV_ERROR_INVALID_ARGUMENT, "alignment %zu is not a power of two; 256 suits most",
           align);
    *out = static_cast<Device *>(device)->allocate_alone(std::max<uint64_t>(bytes, 1),
                                                         std::max<uint64_t>(align, placement_step));
  });
}

gov_status free_isolated(void *device, gov_address address, size_t /*bytes*/, size_t /*align*/,
                         gov_error *error) {
  return status_of(error, [&] { static_cast<Device *>(device)->free_alone(address); });
}

} // namespace

Injected::Allocator Injected::isolating() const {
  Allocator allocator{{}, &device_};
  allocator.table.allocate = allocate_isolated;
  allocator.table.deallocate = free_isolated;
  return allocator;
}

// The right to call the allocator, which shut_down() waits out.
class Injected::Call : Immovable {
public:
  explicit Call(Injected &adapter) : adapter_(adapter) {
    const std::scoped_lock lock(adapter_.mutex_);
    if (adapter_.shut_down_)
      fail(GOV_ERROR_CLOSED, "the provider is closed");
    ++adapter_.running_calls_;
  }

  ~Call() {
    const std::scoped_lock lock(adapter_.mutex_);
    --adapter_.running_calls_;
    adapter_.calls_ended_.notify_all();
  }

private:
  Injected &adapter_;
};

bool Injected::is_in_callback() const { return process::CallbackScope::inside(this); }

template <class Callback>
gov_error Injected::invoke(const char *name, Callback callback) noexcept {
  return call_host(device_, this, "the injected allocator's", name, callback);
}

void Injected::check_device(const Allocator &allocator) {
  gov_device theirs{UINT32_MAX, UINT32_MAX};
  const gov_error error = invoke("device", [&](gov_error *) {
    allocator.table.device(allocator.self, &theirs);
    return GOV_OK;
  });
  if (error.status != GOV_OK)
    throw Error{error};
  if (!same_device(theirs, device_.id()))
    fail(GOV_ERROR_WRONG_DEVICE, "the allocator is for %s, but this provider needs one for %s",
         DeviceName(theirs).text, DeviceName(device_.id()).text);
}

Injected::Allocator Injected::install(const Allocator &allocator) {
  const std::scoped_lock lock(mutex_);
  installed_ = allocator.table.allocate != nullptr;
  isolating_ = allocator.table.allocate == allocate_isolated;
  return std::exchange(allocator_, allocator);
}

void Injected::destroy(const Allocator &allocator) noexcept {
  call_destroy(device_, this, allocator.table.destroy, allocator.self);
}

void Injected::shut_down() noexcept {
  std::unique_lock lock(mutex_);
  shut_down_ = true;
  calls_ended_.wait(lock, [&] { return running_calls_ == 0; });
  const Allocator allocator = std::exchange(allocator_, {});
  // Counted, so that a second caller does not return while `destroy` still runs.
  ++running_calls_;
  lock.unlock();
  destroy(allocator);
  lock.lock();
  --running_calls_;
  calls_ended_.notify_all();
}

void Injected::give_back(gov_address address, uint64_t bytes, uint64_t align) {
  AtScopeEnd quarantine([&] { account_.quarantine(bytes); });
  const auto deallocate = [&](gov_error *theirs) {
    return allocator_.table.deallocate(allocator_.self, address, bytes, align, theirs);
  };
  const gov_error error = call_host(device_, this, "the injected allocator's", "deallocate",
                                    deallocate, HostDuty::owed);
  if (error.status != GOV_OK)
    throw make_error(error.status, error.native_code,
                     "%" PRIu64 " bytes at %#" PRIx64 " are quarantined, because %s", bytes,
                     address, error.message);
  quarantine.dismiss();
  account_.refund(bytes);
}

Block *Injected::allocate(uint64_t bytes, uint64_t align) {
  const Call call(*this);
  // All of gov's own memory comes first, so that nothing can fail once the allocator has served.
  Block *block = pool_.take();
  AtScopeEnd unused([&] { pool_.give(block); });
  std::set<Entry> staging{{0, block}};
  if (!account_.try_charge(bytes))
    return nullptr;

  gov_address address = 0;
  const gov_error error = invoke("allocate", [&](gov_error *theirs) {
    return allocator_.table.allocate(allocator_.self, bytes, align, &address, theirs);
  });
  if (error.status != GOV_OK) {
    account_.refund(bytes);
    throw Error{error};
  }
  if (address == 0 && bytes != 0) {
    account_.refund(bytes);
    fail(GOV_ERROR_CALLBACK,
         "the injected allocator reported success for %" PRIu64 " bytes, but gave no address",
         bytes);
  }
  if (is_power_of_two(align) && address % align != 0) {
    give_back(address, bytes, align);
    fail(GOV_ERROR_CALLBACK,
         "the injected allocator gave %#" PRIx64 ", which is not aligned to %" PRIu64
         "; it must honour an alignment or refuse it",
         address, align);
  }

  unused.dismiss();
  account_.note_peak();
  block->start = address;
  block->size = bytes;
  block->set_detail(align);
  auto entry = staging.extract(staging.begin());
  entry.value().first = address;
  const std::scoped_lock lock(mutex_);
  by_address_.insert(std::move(entry));
  return block;
}

void Injected::release(Block *block) {
  const AtScopeEnd recycle([&] { pool_.give(block); });
  {
    const std::scoped_lock lock(mutex_);
    by_address_.erase({block->start, block});
  }
  AtScopeEnd quarantine([&] { account_.quarantine(block->size); });
  const Call call(*this);
  quarantine.dismiss();
  give_back(block->start, block->size, block->detail());
}

Block *Injected::find(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  Block *empty_here = nullptr;
  // Empty blocks may share an address with each other, or lie inside another block.
  for (auto at = by_address_.lower_bound({address + 1, nullptr}); at != by_address_.begin();) {
    Block *block = (--at)->second;
    if (block->size != 0)
      return block->range().contains(address) ? block : empty_here;
    if (block->start == address && block->id != 0)
      empty_here = block;
  }
  return empty_here;
}

} // namespace gov
