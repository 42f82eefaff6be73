#include "device.hpp"

#include <cstdio>

namespace gov_python {
namespace {

// What the frameworks' own allocators give. A texture over linear memory needs it.
constexpr size_t alignment = 512;

std::mutex opening;

uint64_t reclaim_parked(void *device, uint64_t /*wanted_bytes*/) {
  return free_parked(*static_cast<Device *>(device));
}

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

gov_buffer allocate_on(Device &device, size_t bytes, gov_stream *stream, gov_tag tag) {
  gov_buffer buffer;
  call(gov_provider_allocate, device.provider.load(), bytes, alignment, stream, tag, &buffer);
  return buffer;
}

} // namespace

std::array<std::atomic<Device *>, most_devices> devices;

Device &device_at(int ordinal) {
  if (ordinal < 0 || static_cast<size_t>(ordinal) >= most_devices)
    throw std::runtime_error("gov: there is no device " + std::to_string(ordinal));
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
    gov_reclaimer *reclaimer = nullptr;
    call(gov_provider_global, &id, &provider);
    call(gov_tag_intern, "torch", &device.torch_tag);
    join_peers(provider, id);
    // First of all reclaimers, since nobody wants this memory any more.
    call(gov_reclaimer_add, gov_provider_budget(provider), "the frameworks' parked frees",
         INT32_MAX, reclaim_parked, &device, &reclaimer);
    device.provider = provider;
  }
  return device;
}

gov_address allocate(Device &device, size_t bytes, gov_native_stream handle, gov_tag tag) {
  if (gov_stream *stream = device.lasting.find(device.provider, handle))
    return allocate_on(device, bytes, stream, tag).address;
  const Visit visit(device.provider, handle);
  device.parking.settle(device.provider, visit);
  const gov_buffer buffer = allocate_on(device, bytes, visit.stream(), tag);
  device.parking.note_use(buffer, visit);
  return buffer.address;
}

void deallocate(gov_address address, int ordinal, gov_native_stream handle) noexcept try {
  gov_buffer buffer;
  gov_error error;
  if (gov_buffer_find(address, &buffer, nullptr, &error) != GOV_OK) {
    if (error.status == GOV_ERROR_FORKED || error.status == GOV_ERROR_CLOSED)
      return;
    throw Failure(error);
  }
  Device &device = device_at(ordinal);
  gov_stream *home = device.lasting.find(device.provider, handle);
  if (!device.parking.park(buffer, home))
    call(gov_provider_deallocate, device.provider.load(), &buffer, home);
} catch (const std::exception &error) {
  (void)std::fprintf(stderr, "gov: an array's memory could not be freed: %s\n", error.what());
}

uint64_t free_parked(Device &device) noexcept try {
  const std::scoped_lock gate(device.capture_gate);
  return device.captures == 0 ? device.parking.drain(device.provider) : 0;
} catch (const std::exception &) {
  return 0;
}

} // namespace gov_python
