// The device cannot reach pageable memory, so a copy must be staged through pinned memory. The
// driver does that with one thread, whose memcpy is slower than the bus. The stager uses several.
//
// Each device has one stager, which is made on first use and serves one caller at a time. A caller
// that finds it busy, or cannot have one, leaves the staging to the driver.
#pragma once

#include "runtime/stream.hpp"

namespace gov {

// May wait for the stream. The copies have ended once the stream has been synchronised.
void copy_pageable(Stream &stream, CopyKind kind, std::span<const Copy> copies);

} // namespace gov
