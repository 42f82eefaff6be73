#include "device.hpp"

#include <algorithm>
#include <utility>

namespace gov_python {
namespace {

std::mutex opening;

// A framework turns peer access on for the context, which does not open mapped pages, and then runs
// kernels on both devices' memory. Each pair of GPUs is joined by whichever is opened later.
void join_peers(gov_provider *provider, gov_device id) {
  const auto grant = [](gov_provider *owner, gov_device peer) {
    gov_error error;
    const gov_status status = gov_provider_grant_access(owner, &peer, &error);
    if (status != GOV_OK && status != GOV_ERROR_UNSUPPORTED)
      throw Failure(error);
  };
  for (uint32_t ordinal = 0; ordinal < most_devices; ++ordinal) {
    if (const Device *other = devices[ordinal]; other && other->provider) {
      grant(other->provider, id);
      grant(provider, {GOV_DEVICE_CUDA, ordinal});
    }
  }
}

StreamRef share(gov_stream *stream) {
  gov_stream_retain(stream);
  return StreamRef(stream);
}

} // namespace

void Device::add_lasting(gov_native_stream handle) {
  const std::scoped_lock lock(mutex_);
  handles_[handle].flags = GOV_STREAM_LASTING | GOV_STREAM_ANNOUNCES_CAPTURES;
}

StreamRef Device::borrow(gov_native_stream handle) {
  handle = std::max(handle, legacy_handle);
  StreamRef earlier; // released after the mutex
  std::unique_lock lock(mutex_);
  Known &known = handles_[handle];
  // The first borrow decides the flags, and PyTorch's back end relies on this one.
  const uint32_t flags = handle == legacy_handle ? GOV_STREAM_GUARDS_FREES : known.flags;
  lock.unlock();
  gov_stream *stream = nullptr;
  call(gov_stream_borrow, provider.load(), handle, flags, &stream);
  lock.lock();
  if (known.stream.get() != stream)
    earlier = std::exchange(known.stream, share(stream));
  return StreamRef(stream);
}

StreamRef Device::last_borrowed(gov_native_stream handle) {
  const std::scoped_lock lock(mutex_);
  const auto known = handles_.find(std::max(handle, legacy_handle));
  return share(known == handles_.end() ? nullptr : known->second.stream.get());
}

void Device::begin_capture() {
  call(gov_provider_begin_capture, provider.load());
  ++captures_;
}

void Device::end_capture() {
  call(gov_provider_end_capture, provider.load());
  --captures_;
}

void Device::wait_for_frees() {
  if (captures_ > 0)
    return;
  gov_error error;
  const gov_status status = gov_provider_wait_idle(provider, GOV_DEFAULT_TIMEOUT_NS, &error);
  if (status != GOV_OK && status != GOV_ERROR_TIMEOUT)
    throw Failure(error);
}

std::array<std::atomic<Device *>, most_devices> devices;

Device &device_at(int ordinal) {
  if (ordinal < 0 || static_cast<size_t>(ordinal) >= most_devices)
    throw Failure(GOV_ERROR_INVALID_ARGUMENT, "there is no GPU " + std::to_string(ordinal));
  std::atomic<Device *> &slot = devices[static_cast<size_t>(ordinal)];
  if (!slot) {
    auto *made = new Device;
    if (Device *none = nullptr; !slot.compare_exchange_strong(none, made))
      delete made;
  }
  return *slot;
}

Device &open_device(int ordinal) {
  Device &device = device_at(ordinal);
  if (device.provider)
    return device;
  const std::scoped_lock lock(opening);
  if (!device.provider) {
    const gov_device id{GOV_DEVICE_CUDA, static_cast<uint32_t>(ordinal)};
    gov_provider *provider = nullptr;
    call(gov_provider_global, &id, &provider);
    join_peers(provider, id);
    device.provider = provider;
  }
  return device;
}

} // namespace gov_python

gov_status gov_python_open_device(int ordinal, gov_provider **out, gov_error *error) noexcept {
  using namespace gov_python;
  return guard(error, [&] { *out = open_device(ordinal).provider; });
}
