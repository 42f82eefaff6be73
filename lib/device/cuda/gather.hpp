// What the gather kernel and its launcher agree on. NVRTC compiles this, so it includes nothing.
#pragma once

namespace gov::gather {

// The table is the kernel's argument, of 4 KiB at most. So it needs no memory that must outlive the
// launch, and a captured graph has its own copy.
constexpr unsigned table_entries = 168;
constexpr unsigned block_threads = 256;
constexpr unsigned loads_in_flight = 4;
// What one block moves in one step.
constexpr unsigned chunk_bytes = block_threads * loads_in_flight * 16;

struct Entry {
  unsigned long long to;
  unsigned long long from;
  unsigned long long bytes;
};

struct Table {
  Entry entries[table_entries];
};

} // namespace gov::gather
