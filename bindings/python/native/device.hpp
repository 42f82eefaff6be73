// What the hooks of PyTorch and CuPy share for one GPU: its process-wide provider, and the way to
// allocate and free on a raw stream handle. Any thread may call any of it.
#pragma once

#include "parking.hpp"

namespace gov_python {

struct Device {
  std::atomic<gov_provider *> provider{nullptr}; // null until open_device
  gov_tag torch_tag = 0;
  LastingStreams lasting;
  Parking parking;
  std::mutex capture_gate; // held over a wait, so that PyTorch begins no capture during it
  int captures = 0;
};

constexpr size_t most_devices = 128; // PyTorch's index is a signed byte

// Never destroyed: arrays are freed after static destructors have run.
extern std::array<std::atomic<Device *>, most_devices> devices;

// Makes no driver call.
Device &device_at(int ordinal);

// Asking for the provider makes the device's context, so that waits for its first use.
Device &open_device(int ordinal);

// `handle` must be alive during the call, and may be destroyed at any time after it.
gov_address allocate(Device &device, size_t bytes, gov_native_stream handle, gov_tag tag);

// `handle` is the allocation's stream, dead or not. It runs in destructors, so it only prints a
// failure.
void deallocate(gov_address address, int ordinal, gov_native_stream handle) noexcept;

// Waits for the device and frees what is parked, unless PyTorch is capturing. Returns the bytes.
uint64_t free_parked(Device &device) noexcept;

} // namespace gov_python
