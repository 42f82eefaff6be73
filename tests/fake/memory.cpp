// The fake driver's virtual memory management.
#include "memory.hpp"

#include <unistd.h>

namespace fake {

struct Physical {
  enum class Origin : uint8_t { plain, exportable, imported };
  Physical(gov::host::Pages &from, Context *device, uint64_t bytes, gov::PageHandle handle,
           Origin how)
      : source(from), context(device), size(bytes), page(handle), origin(how) {
    count(size);
  }
  Physical(const Physical &) = delete;
  ~Physical() {
    gov::succeeds([&] { source.release(page, size); });
    count(0 - size);
  }

  void count(uint64_t change) const {
    if (origin == Origin::imported)
      return;
    if (context)
      context->used_bytes += change;
    (context ? state().usage.page_bytes : state().usage.pinned_bytes) += change;
  }

  gov::host::Pages &source;
  Context *context; // null for host memory
  uint64_t size;
  gov::PageHandle page;
  Origin origin;
  bool for_rdma = false;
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

Range reservation_at(uint64_t address) {
  const auto after = memory().reservations.upper_bound(address);
  if (after == memory().reservations.begin() || !std::prev(after)->second.contains(address))
    return {};
  return std::prev(after)->second;
}

namespace {

constexpr uint64_t granule = gov::host::Pages::granule_bytes;

size_t ordinal_of(const Context &context) {
  return static_cast<size_t>(&context - state().contexts.data());
}

uint64_t covered(const std::vector<Mapping *> &mappings, Range range) {
  uint64_t bytes = 0;
  for (const Mapping *mapping : mappings)
    bytes += std::min(mapping->range.end, range.end) - std::max(mapping->range.begin, range.begin);
  return bytes;
}

void require_rdma_works(bool for_rdma, std::string_view call) {
  const fake_settings &settings = state().settings;
  require(!for_rdma || !settings.rdma_fails_in || call != settings.rdma_fails_in,
          static_cast<CUresult>(settings.rdma_result));
}

void require_resident(const Physical &physical) {
  const fake_settings &settings = state().settings;
  require(settings.resident_bytes == 0 || !physical.context ||
              physical.context->used_bytes <= settings.resident_bytes,
          static_cast<CUresult>(settings.resident_result));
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
  const fake_settings &settings = state().settings;
  require(size <= settings.largest_reservation, CUDA_ERROR_OUT_OF_MEMORY);
  require(settings.address_bytes == 0 ||
              state().usage.reserved_bytes + size <= settings.address_bytes,
          static_cast<CUresult>(settings.address_result));
  *start = memory().pages.reserve(size).value_or(0);
  require(*start != 0, CUDA_ERROR_OUT_OF_MEMORY);
  memory().reservations[*start] = {*start, *start + size};
  ++state().usage.reservations;
  state().usage.reserved_bytes += size;
}

void MemAddressFree(CUdeviceptr start, size_t size) {
  const Range range{start, start + size};
  const auto found = memory().reservations.find(start);
  require(found != memory().reservations.end() && found->second.size() == size);
  require(mappings_in(range).empty());
  memory().reservations.erase(found);
  memory().pages.unreserve(range);
  --state().usage.reservations;
  state().usage.reserved_bytes -= size;
}

CUmemGenericAllocationHandle add_handle(Context *context, uint64_t size, gov::PageHandle page,
                                        Physical::Origin origin) {
  memory().handles[++memory().last_handle] =
      std::make_shared<Physical>(memory().pages, context, size, page, origin);
  return memory().last_handle;
}

void MemCreate(CUmemGenericAllocationHandle *handle, size_t size,
               const CUmemAllocationProp *properties, unsigned long long /*flags*/) {
  require(size != 0 && size % granule == 0);
  const bool for_rdma = properties->allocFlags.gpuDirectRDMACapable != 0;
  require_rdma_works(for_rdma, "cuMemCreate");
  Context *context = nullptr;
  if (properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
    context = &state().contexts.at(static_cast<size_t>(properties->location.id));
    require(size <= FAKE_DEVICE_BYTES - context->used_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  } else {
    require(state().settings.version >= 12020);
  }
  const bool exportable =
      properties->requestedHandleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  const auto page =
      exportable ? memory().pages.create_exportable(size) : memory().pages.create(size);
  *handle = add_handle(context, size, page.value_or(gov::PageHandle{}),
                       exportable ? Physical::Origin::exportable : Physical::Origin::plain);
  memory().handles[*handle]->for_rdma = for_rdma;
}

void MemExportToShareableHandle(void *descriptor, CUmemGenericAllocationHandle handle,
                                CUmemAllocationHandleType /*type*/, unsigned long long /*flags*/) {
  const Physical &physical = *memory().handles.at(handle);
  require(physical.origin == Physical::Origin::exportable);
  *static_cast<int *>(descriptor) = memory().pages.export_page(physical.page).release();
}

void MemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shared,
                                  CUmemAllocationHandleType /*type*/) {
  const auto descriptor = static_cast<int>(gov::as_address(shared));
  const off_t end = lseek(descriptor, 0, SEEK_END);
  require(end > 0);
  const auto size = static_cast<uint64_t>(end);
  *handle = add_handle(&current_context(), size, memory().pages.import_page(descriptor, size),
                       Physical::Origin::imported);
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
  require(start % granule == 0 && range.end <= reservation_at(start).end);
  require(mappings_in(range).empty());
  require_rdma_works(physical->for_rdma, "cuMemMap");
  memory().pages.map(range, physical->page);
  memory().mappings[start] = {range, physical->context, !physical->context, physical};
  ++state().usage.mappings;
}

void MemSetAccess(CUdeviceptr start, size_t size, const CUmemAccessDesc *access, size_t count) {
  const Range range{start, start + size};
  const std::vector<Mapping *> mappings = mappings_in(range);
  require(covered(mappings, range) == size);
  for (const Mapping *mapping : mappings) {
    require(mapping->physical != nullptr);
    require_rdma_works(mapping->physical->for_rdma, "cuMemSetAccess");
    require_resident(*mapping->physical);
  }
  memory().pages.grant_access(range, {0, access->flags == CU_MEM_ACCESS_FLAGS_PROT_READ});
  for (Mapping *mapping : mappings)
    for (const CUmemAccessDesc &each : std::span(access, count))
      if (each.location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        mapping->access.at(static_cast<size_t>(each.location.id)) = each.flags;
}

void MemGetAccess(unsigned long long *flags, const CUmemLocation *location, CUdeviceptr address) {
  const std::vector<Mapping *> mappings = mappings_in({address, address + 1});
  require(!mappings.empty());
  *flags = mappings[0]->access.at(static_cast<size_t>(location->id));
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

} // namespace

void require_unused(Range range) {
  for (const auto &[touched, end] : state().in_use)
    if (touched.overlaps(range) && !end.reached())
      misuse("memory was unmapped under queued work");
}

bool is_reachable(const Context &context, Range range) {
  const std::vector<Mapping *> mappings = mappings_in(range);
  return covered(mappings, range) == range.size() &&
         std::ranges::all_of(mappings, [&](const Mapping *mapping) {
           return mapping->access[ordinal_of(context)] != CU_MEM_ACCESS_FLAGS_PROT_NONE;
         });
}

// A copy can cross from page to page, but not from one allocation into another.
void require_device_memory(Range range) {
  const std::vector<Mapping *> mappings = mappings_in(range);
  require(is_reachable(current_context(), range));
  require(mappings.size() == 1 || std::ranges::all_of(mappings, [](const Mapping *mapping) {
            return mapping->physical != nullptr;
          }));
}

bool is_pinned(Range range) {
  if (mappings_in({range.begin, range.begin + 1}).empty())
    return false;
  require_device_memory(range);
  return true;
}

std::vector<Entry> memory_entries() {
  return {FAKE_ENTRY(MemGetAllocationGranularity, 10020),
          FAKE_ENTRY(MemGetInfo, 3020),
          FAKE_ENTRY(MemAddressReserve, 10020),
          FAKE_ENTRY(MemAddressFree, 10020),
          FAKE_ENTRY(MemCreate, 10020),
          FAKE_ENTRY(MemRelease, 10020),
          FAKE_ENTRY(MemExportToShareableHandle, 10020),
          FAKE_ENTRY(MemImportFromShareableHandle, 10020),
          FAKE_ENTRY(MemGetAccess, 10020),
          FAKE_ENTRY(MemMap, 10020),
          FAKE_ENTRY(MemSetAccess, 10020),
          FAKE_ENTRY(MemUnmap, 10020)};
}

} // namespace fake
