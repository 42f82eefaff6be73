// The functions that gov.torch hands to PyTorch's CUDAPluggableAllocator.
#include "parking.hpp"

#include <algorithm>

namespace gov_torch {
namespace {

constexpr size_t alignment = 256;
constexpr size_t most_devices = 128; // PyTorch's index is a signed byte

struct Device {

  std::atomic<gov_provider *> provider{nullptr};
  gov_tag tag = 0;
  LastingStreams lasting;
  Parking parking;
  std::mutex capture_gate; // held over a wait, so that PyTorch begins no capture during it
  int captures = 0;
};

// Never destroyed: tensors are freed after static destructors have run.
std::array<std::atomic<Device *>, most_devices> devices;
std::mutex opening;

Device &device_at(int ordinal) {
  if (ordinal < 0 || static_cast<size_t>(ordinal) >= most_devices)
    throw std::runtime_error("gov.torch: there is no device " + std::to_string(ordinal));
  std::atomic<Device *> &slot = devices[static_cast<size_t>(ordinal)];
  if (!slot) {
    auto *made = new Device;
    if (Device *none = nullptr; !slot.compare_exchange_strong(none, made))
      delete made;
  }
  return *slot;
}

uint64_t reclaim_parked(void *context, uint64_t /*wanted_bytes*/) {
  Device &device = *static_cast<Device *>(context);
  try {
    const std::scoped_lock gate(device.capture_gate);
    return device.captures == 0 ? device.parking.drain(device.provider) : 0;
  } catch (const std::exception &) {
    return 0;
  }
}

// PyTorch turns peer access on for the context, which does not open mapped pages, and then runs
// kernels on both devices' memory. Each pair of GPUs is joined by whichever is opened later.
void join_peers(gov_provider *provider, gov_device id) {
  const auto grant = [](gov_provider *owner, gov_device peer) {
    gov_error error;
    const gov_status status = gov_provider_grant_access(owner, &peer, &error);
    if (status != GOV_OK && status != GOV_ERROR_UNSUPPORTED)
      throw_error(error);
  };
  for (uint32_t ordinal = 0; ordinal < most_devices; ++ordinal) {
    if (const Device *other = devices[ordinal]; other && other->provider) {
      grant(other->provider, id);
      grant(provider, {GOV_DEVICE_CUDA, ordinal});
    }
  }
}

// Asking for the provider makes the device's context, so that waits for its first use.
Device &open_device(int ordinal) {
  Device &device = device_at(ordinal);
  if (device.provider)
    return device;
  const std::scoped_lock lock(opening);
  if (!device.provider) {
    const gov_device id{GOV_DEVICE_CUDA, static_cast<uint32_t>(ordinal)};
    gov_provider *provider = nullptr;
    gov_reclaimer *reclaimer = nullptr;
    call(gov_provider_global, &id, &provider);
    call(gov_tag_intern, "torch", &device.tag);
    join_peers(provider, id);
    // First of all reclaimers, since nobody wants this memory any more.
    call(gov_reclaimer_add, gov_provider_budget(provider), "torch's parked frees", INT32_MAX,
         reclaim_parked, &device, &reclaimer);
    device.provider = provider;
  }
  return device;
}

gov_buffer allocate_on(Device &device, size_t bytes, gov_stream *stream) {
  gov_buffer buffer;
  call(gov_provider_allocate, device.provider.load(), bytes, alignment, stream, device.tag,
       &buffer);
  return buffer;
}

gov_buffer allocate(Device &device, size_t bytes, gov_native_stream handle) {
  if (gov_stream *stream = device.lasting.find(device.provider, handle))
    return allocate_on(device, bytes, stream);
  const Visit visit(device.provider, handle);
  device.parking.settle(device.provider, visit);
  const gov_buffer buffer = allocate_on(device, bytes, visit.stream());
  device.parking.note_use(buffer, visit);
  return buffer;
}

void empty_cache(Device &device) {
  gov_provider *provider = device.provider;
  if (const std::scoped_lock gate(device.capture_gate); device.captures == 0) {
    device.parking.drain(provider);
    gov_error error;
    const gov_status status = gov_provider_wait_idle(provider, GOV_DEFAULT_TIMEOUT_NS, &error);
    if (status != GOV_OK && status != GOV_ERROR_TIMEOUT)
      throw_error(error);
  }
  call(gov_provider_trim, provider, uint64_t{0}, nullptr);
}

void count_capture(int ordinal, int change) {
  Device &device = device_at(ordinal);
  const std::scoped_lock gate(device.capture_gate);
  device.captures = std::max(0, device.captures + change);
}

} // namespace
} // namespace gov_torch

extern "C" {

// Promises that the handle is never destroyed. It makes no driver call. Returns 0 on failure.
GOV_API int gov_torch_add_lasting_stream(int ordinal, gov_native_stream handle) noexcept try {
  gov_torch::device_at(ordinal).lasting.add(handle);
  return 1;
} catch (const std::exception &) {
  return 0;
}

// Throws, because PyTorch does not check for null. No bytes give null, as from its own allocator.
GOV_API gov_address gov_torch_allocate(size_t bytes, int ordinal, gov_native_stream handle) {
  using namespace gov_torch;
  return bytes == 0 ? 0 : allocate(open_device(ordinal), bytes, handle).address;
}

// `handle` is the allocation's stream, dead or not.
GOV_API void gov_torch_free(gov_address address, size_t /*bytes*/, int ordinal,
                            gov_native_stream handle) noexcept try {
  using namespace gov_torch;
  if (address == 0)
    return;
  gov_buffer buffer;
  gov_error error;
  if (gov_buffer_find(address, &buffer, nullptr, &error) != GOV_OK) {
    if (error.status == GOV_ERROR_FORKED || error.status == GOV_ERROR_CLOSED)
      return;
    throw_error(error);
  }
  Device &device = device_at(ordinal);
  gov_stream *home = device.lasting.find(device.provider, handle);
  if (!device.parking.park(buffer, home))
    call(gov_provider_deallocate, device.provider.load(), &buffer, home);
} catch (const std::exception &error) {
  gov_torch::warn_of_leak(error.what());
}

// PyTorch passes any tensor's pointer, also one that it has only borrowed.
GOV_API void gov_torch_record_stream(gov_address address, gov_native_stream handle) {
  using namespace gov_torch;
  gov_buffer buffer;
  gov_provider *provider = nullptr;
  if (address == 0 || gov_buffer_find(address, &buffer, &provider, nullptr) != GOV_OK ||
      buffer.device.kind != GOV_DEVICE_CUDA)
    return;
  Device &device = open_device(static_cast<int>(buffer.device.ordinal));
  if (gov_stream *stream = device.lasting.find(device.provider, handle)) {
    call(gov_provider_record_use, provider, &buffer, stream);
    return;
  }
  const Visit visit(device.provider, handle);
  device.parking.settle(device.provider, visit);
  // In a capture, this is what gives the buffer to the graph.
  call(gov_provider_record_use, provider, &buffer, visit.stream());
  device.parking.note_use(buffer, visit);
}

GOV_API void gov_torch_empty_cache() {
  for (gov_torch::Device *device : gov_torch::devices)
    if (device && device->provider)
      gov_torch::empty_cache(*device);
}

// PyTorch calls these around each capture. Its further arguments are its own to destroy, so the
// calling convention lets them go unnamed.
GOV_API void gov_torch_begin_capture(int ordinal) { gov_torch::count_capture(ordinal, 1); }
GOV_API void gov_torch_end_capture(int ordinal) { gov_torch::count_capture(ordinal, -1); }
}
