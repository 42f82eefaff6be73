// The entry points of <gov/device.h> count and describe devices. They take no lock.
#include "capi/call.hpp"

using namespace gov;

gov_status gov_device_count(uint32_t kind, uint32_t *out, gov_error *error) {
  return guard_device(__func__, error, [&] {
    uint32_t &count = required(out, "out");
    count = count_devices(kind);
  });
}

gov_status gov_device_describe(const gov_device *device, gov_device_info *out, gov_error *error) {
  return guard_device(__func__, error, [&] {
    StructOut(out, "out").write(describe_device(required(device, "device")));
  });
}
