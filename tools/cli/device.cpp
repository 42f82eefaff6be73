#include "device.hpp"

#include "errors.hpp"
#include "text.hpp"

#include <charconv>
#include <memory>

namespace gov::cli {
namespace {

// With none, `reason` says why.
std::uint32_t count_gpus(std::string &reason) {
  std::uint32_t count = 0;
  gov_error error;
  if (gov_device_count(GOV_DEVICE_CUDA, &count, &error) != GOV_OK) {
    reason = error.message;
    return 0;
  }
  if (count == 0)
    reason = "the driver finds no GPU";
  return count;
}

DeviceEntry describe(gov_device device) {
  DeviceEntry entry{device, sized<gov_device_info>()};
  call(gov_device_describe, &device, &entry.info);
  return entry;
}

} // namespace

void throw_error(const gov_error &error) {
  throw std::runtime_error(concat(error.message, " (", gov_status_name(error.status), ')'));
}

gov_device parse_device(std::string_view name) {
  if (name == "host")
    return {GOV_DEVICE_HOST, 0};
  gov_device device{GOV_DEVICE_CUDA, 0};
  if (name == "cuda")
    return device;
  constexpr std::string_view prefix = "cuda:";
  if (name.starts_with(prefix)) {
    const char *const end = std::to_address(name.end());
    const auto [stop, error] = std::from_chars(name.data() + prefix.size(), end, device.ordinal);
    if (error == std::errc() && stop == end)
      return device;
  }
  throw InputError(concat("--device ", quote(name), " is not a device; write host or cuda:N"));
}

std::string device_name(gov_device device) {
  return device.kind == GOV_DEVICE_HOST ? "host" : concat("cuda:", device.ordinal);
}

void require_device(gov_device device) {
  if (device.kind == GOV_DEVICE_HOST)
    return;
  std::string reason;
  const std::uint32_t count = count_gpus(reason);
  if (device.ordinal < count)
    return;
  if (count != 0)
    reason = concat("the last GPU is cuda:", count - 1);
  throw InputError(concat("cannot use ", device_name(device), ": ", reason,
                          "\n`gov info` lists the devices; --device host needs no GPU."));
}

Inventory list_devices() {
  Inventory inventory;
  const std::uint32_t gpus = count_gpus(inventory.no_gpu_reason);
  for (std::uint32_t ordinal = 0; ordinal < gpus; ++ordinal)
    inventory.devices.push_back(describe({GOV_DEVICE_CUDA, ordinal}));
  inventory.devices.push_back(describe({GOV_DEVICE_HOST, 0}));
  return inventory;
}

} // namespace gov::cli
