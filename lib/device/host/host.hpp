// The host device: pages of a memory file, and a thread for each stream.
#pragma once

#include "device/device.hpp"

namespace gov::host {

gov_device_info describe();
Device &open();

} // namespace gov::host
