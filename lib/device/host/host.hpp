// The host device lets gov run with no GPU. Its pages are parts of a memory file, and each of its
// streams is a thread. Any thread may call these functions.
#pragma once

#include "device/device.hpp"

namespace gov::host {

gov_device_info describe();
Device &open();

} // namespace gov::host
