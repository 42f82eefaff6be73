#include "base/host_memory.hpp"

#include "base/error.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace gov::host_memory {
namespace {

constexpr int reservation_flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

uint64_t bytes_of(int pages) {
  return static_cast<uint64_t>(sysconf(pages)) * static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
}

} // namespace

uint64_t machine_bytes() { return bytes_of(_SC_PHYS_PAGES); }
uint64_t free_bytes() { return bytes_of(_SC_AVPHYS_PAGES); }

std::optional<uint64_t> reserve(uint64_t size, uint64_t align) {
  void *memory = mmap(nullptr, size + align, PROT_NONE, reservation_flags, -1, 0);
  if (memory == MAP_FAILED)
    return std::nullopt;
  const uint64_t start = round_up(as_address(memory), align);
  const uint64_t lead = start - as_address(memory);
  if (lead != 0)
    munmap(memory, lead);
  munmap(as_pointer(start + size), align - lead);
  return start;
}

void unreserve(Range range) noexcept { munmap(as_pointer(range.begin), range.size()); }

void vacate(Range range) {
  if (mmap(as_pointer(range.begin), range.size(), PROT_NONE, reservation_flags | MAP_FIXED, -1,
           0) == MAP_FAILED)
    fail_system(GOV_ERROR_DRIVER, "unmapping a host page");
}

} // namespace gov::host_memory
