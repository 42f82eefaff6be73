// Devices by name, and gov's errors as exceptions.
#pragma once

#include <gov/gov.h>

#include <string>
#include <string_view>
#include <vector>

namespace gov::cli {

// Throws std::runtime_error with the error's status and message.
[[noreturn]] void throw_error(const gov_error &error);

// Calls a gov function that takes an error last, and throws if it fails.
template <typename Function, typename... Arguments>
void call(Function function, Arguments... arguments) {
  gov_error error;
  if (function(arguments..., &error) != GOV_OK)
    throw_error(error);
}

// A growable struct, ready to be passed in.
template <typename Struct>
Struct sized() {
  Struct value{};
  value.struct_size = sizeof value;
  return value;
}

// "host", "cuda:N", or "cuda" for the first. Throws InputError.
gov_device parse_device(std::string_view name);

std::string device_name(gov_device device);

// Throws an InputError that says why, unless the device is there.
void require_device(gov_device device);

struct DeviceEntry {
  gov_device device;
  gov_device_info info;
};

struct Inventory {
  std::vector<DeviceEntry> devices; // the GPUs, then the host
  std::string no_gpu_reason;        // empty if there is one
};

Inventory list_devices();

} // namespace gov::cli
