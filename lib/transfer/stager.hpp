// Copies of pageable memory, staged through pinned memory by a few threads.
//
// One thread's memcpy is what bounds the driver's own path. Each device has one stager, made on
// first use and kept. A caller that finds it busy, or cannot have one, takes the driver's path.
#pragma once

#include "runtime/stream.hpp"

namespace gov {

// May wait for the stream. The copies have ended once the stream has been synchronised.
void copy_pageable(Stream &stream, CopyKind kind, std::span<const Copy> copies);

} // namespace gov
