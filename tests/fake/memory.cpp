// The fake driver's memory. A device address is a host address with the same mapping rules.
#include "state.hpp"

namespace fake {
namespace {

using gov::as_address;
using gov::as_pointer;
constexpr uint64_t granule = gov::host::Pages::granule_bytes;

struct Physical {
  Physical(gov::host::Pages &from, Context &device, uint64_t bytes)
      : source(from), context(device), size(bytes),
        page(from.create(bytes).value_or(gov::PageHandle{})) {
    context.used_bytes += size;
    state().usage.page_bytes += size;
  }
  Physical(const Physical &) = delete;
  ~Physical() {
    gov::succeeds([&] { source.release(page, size); });
    context.used_bytes -= size;
    state().usage.page_bytes -= size;
  }

  gov::host::Pages &source;
  Context &context;
  uint64_t size;
  gov::PageHandle page;
};

struct Mapping {
  Range range;
  std::shared_ptr<Physical> physical; // null for cuMemAlloc's memory
  bool accessible = false;
};

struct Memory {
  gov::host::Pages pages;
  std::map<uint64_t, Range> reservations;
  std::map<uint64_t, Mapping> mappings;
  std::map<CUmemGenericAllocationHandle, std::shared_ptr<Physical>> handles;
  CUmemGenericAllocationHandle last_handle = 0;
};

Memory &memory() { return gov::immortal<Memory>(); }

std::vector<Mapping *> mappings_in(Range range) {
  std::vector<Mapping *> found;
  auto &all = memory().mappings;
  auto at = all.upper_bound(range.begin);
  for (at = at == all.begin() ? at : std::prev(at); at != all.end() && at->first < range.end; ++at)
    if (at->second.range.overlaps(range))
      found.push_back(&at->second);
  return found;
}

uint64_t covered(const std::vector<Mapping *> &mappings, Range range) {
  uint64_t bytes = 0;
  for (const Mapping *mapping : mappings)
    bytes += std::min(mapping->range.end, range.end) - std::max(mapping->range.begin, range.begin);
  return bytes;
}

bool lies_in(const std::map<uint64_t, Range> &ranges, Range range) {
  const auto after = ranges.upper_bound(range.begin);
  return after != ranges.begin() && range.end <= std::prev(after)->second.end;
}

void MemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp * /*properties*/,
                                 CUmemAllocationGranularity_flags /*which*/) {
  *bytes = granule;
}

void MemGetInfo(size_t *free, size_t *total) {
  *total = FAKE_DEVICE_BYTES;
  *free = *total - current_context().used_bytes;
}

void MemAddressReserve(CUdeviceptr *start, size_t size, size_t /*align*/, CUdeviceptr /*hint*/,
                       unsigned long long /*flags*/) {
  require(size != 0 && size % granule == 0);
  require(size <= state().settings.largest_reservation, CUDA_ERROR_OUT_OF_MEMORY);
  *start = memory().pages.reserve(size).value_or(0);
  require(*start != 0, CUDA_ERROR_OUT_OF_MEMORY);
  memory().reservations[*start] = {*start, *start + size};
  ++state().usage.reservations;
}

void MemAddressFree(CUdeviceptr start, size_t size) {
  const Range range{start, start + size};
  const auto found = memory().reservations.find(start);
  require(found != memory().reservations.end() && found->second.size() == size);
  require(mappings_in(range).empty());
  memory().reservations.erase(found);
  memory().pages.unreserve(range);
  --state().usage.reservations;
}

void MemCreate(CUmemGenericAllocationHandle *handle, size_t size,
               const CUmemAllocationProp *properties, unsigned long long /*flags*/) {
  require(size != 0 && size % granule == 0);
  Context &context = state().contexts.at(static_cast<size_t>(properties->location.id));
  require(size <= FAKE_DEVICE_BYTES - context.used_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  *handle = ++memory().last_handle;
  memory().handles[*handle] = std::make_shared<Physical>(memory().pages, context, size);
}

void MemRelease(CUmemGenericAllocationHandle handle) {
  if (memory().handles.erase(handle) == 0)
    misuse("cuMemRelease of a dead handle");
}

void MemMap(CUdeviceptr start, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
            unsigned long long /*flags*/) {
  const Range range{start, start + size};
  const std::shared_ptr<Physical> &physical = memory().handles.at(handle);
  require(offset == 0 && size == physical->size, CUDA_ERROR_NOT_SUPPORTED);
  require(start % granule == 0 && lies_in(memory().reservations, range));
  require(mappings_in(range).empty());
  memory().pages.map(range, physical->page);
  memory().mappings[start] = {range, physical};
  ++state().usage.mappings;
}

void MemSetAccess(CUdeviceptr start, size_t size, const CUmemAccessDesc * /*access*/,
                  size_t /*count*/) {
  const Range range{start, start + size};
  const std::vector<Mapping *> mappings = mappings_in(range);
  require(covered(mappings, range) == size);
  memory().pages.grant_access(range);
  for (Mapping *mapping : mappings)
    mapping->accessible = true;
}

void MemUnmap(CUdeviceptr start, size_t size) {
  const Range range{start, start + size};
  const std::vector<Mapping *> mappings = mappings_in(range);
  for (const Mapping *mapping : mappings)
    require(mapping->range.begin >= range.begin && mapping->range.end <= range.end);
  require_unused(range);
  memory().pages.unmap(range);
  for (const Mapping *mapping : mappings) {
    memory().mappings.erase(uint64_t{mapping->range.begin});
    --state().usage.mappings;
  }
}

void MemAlloc(CUdeviceptr *start, size_t size) {
  require_alive(current_context());
  note_unsafe_call();
  require(size != 0);
  require(size <= FAKE_DEVICE_BYTES, CUDA_ERROR_OUT_OF_MEMORY);
  *start = as_address(std::aligned_alloc(512, gov::round_up(size, 512)));
  memory().mappings[*start] = {{*start, *start + size}, nullptr, true};
}

void MemFree(CUdeviceptr start) {
  note_unsafe_call();
  wait_for_context(current_context());
  require(memory().mappings.erase(start) == 1);
  std::free(as_pointer(start));
}

void MemHostAlloc(void **pointer, size_t size, unsigned /*flags*/) {
  current_context();
  note_unsafe_call();
  *pointer = std::aligned_alloc(4096, gov::round_up(size, 4096));
  state().pinned[as_address(*pointer)] = {as_address(*pointer), as_address(*pointer) + size};
}

} // namespace

void require_unused(Range range) {
  for (const auto &[touched, end] : state().in_use)
    if (touched.overlaps(range) && !end.reached())
      misuse("memory was unmapped under queued work");
}

void require_device_memory(Range range) {
  const std::vector<Mapping *> mappings = mappings_in(range);
  require(covered(mappings, range) == range.size());
  for (const Mapping *mapping : mappings)
    require(mapping->accessible);
}

bool is_pinned(Range range) { return lies_in(state().pinned, range); }

std::vector<Entry> memory_entries() {
  return {FAKE_ENTRY(MemGetAllocationGranularity, 10020),
          FAKE_ENTRY(MemGetInfo, 3020),
          FAKE_ENTRY(MemAddressReserve, 10020),
          FAKE_ENTRY(MemAddressFree, 10020),
          FAKE_ENTRY(MemCreate, 10020),
          FAKE_ENTRY(MemRelease, 10020),
          FAKE_ENTRY(MemMap, 10020),
          FAKE_ENTRY(MemSetAccess, 10020),
          FAKE_ENTRY(MemUnmap, 10020),
          FAKE_ENTRY(MemAlloc, 3020),
          FAKE_ENTRY(MemFree, 3020),
          FAKE_ENTRY(MemHostAlloc, 2020)};
}

} // namespace fake
