// The fake driver's whole allocations and registrations, and what it says of a pointer.
#include "memory.hpp"

namespace fake {
namespace {

using gov::as_address;
using gov::as_pointer;

void add(uint64_t start, size_t size, bool on_host) {
  Mapping mapping{{start, start + size}, &current_context(), on_host, nullptr};
  mapping.access.fill(CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  memory().mappings[start] = mapping;
  state().usage.pinned_bytes += on_host ? size : 0;
}

// Waits for the whole device, as the real calls do.
void remove(uint64_t start) {
  note_unsafe_call();
  wait_for_context(current_context());
  const auto found = memory().mappings.find(start);
  require(found != memory().mappings.end() && !found->second.physical);
  state().usage.pinned_bytes -= found->second.on_host ? found->second.range.size() : 0;
  memory().mappings.erase(found);
}

uint64_t allocate(size_t size, bool on_host) {
  require_alive(current_context());
  note_unsafe_call();
  require(size != 0);
  require(size <= FAKE_DEVICE_BYTES, CUDA_ERROR_OUT_OF_MEMORY);
  const uint64_t start = as_address(std::aligned_alloc(512, gov::round_up(size, 512)));
  require(start != 0, CUDA_ERROR_OUT_OF_MEMORY);
  add(start, size, on_host);
  return start;
}

void MemAlloc(CUdeviceptr *start, size_t size) { *start = allocate(size, false); }

void MemHostAlloc(void **pointer, size_t size, unsigned /*flags*/) {
  *pointer = as_pointer(allocate(size, true));
}

void MemFree(CUdeviceptr start) {
  remove(start);
  std::free(as_pointer(start));
}

void MemFreeHost(void *pointer) { MemFree(as_address(pointer)); }

void MemHostRegister(void *pointer, size_t size, unsigned /*flags*/) {
  note_unsafe_call();
  require(mappings_in({as_address(pointer), as_address(pointer) + size}).empty(),
          CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  add(as_address(pointer), size, true);
}

void MemHostUnregister(void *pointer) { remove(as_address(pointer)); }

template <class T>
void set(void *out, T value) {
  *static_cast<T *>(out) = value;
}

void PointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                          CUdeviceptr address) {
  const std::vector<Mapping *> found = mappings_in({address, address + 1});
  const Mapping mapping = found.empty() ? Mapping{} : *found[0];
  const Range range = found.empty() || mapping.physical ? reservation_at(address) : mapping.range;
  const int ordinal = mapping.context ? static_cast<int>(mapping.context->ordinal) : 0;
  const unsigned type = mapping.on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  for (unsigned i = 0; i < count; ++i) {
    void *out = values[i];
    switch (attributes[i]) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      set(out, found.empty() ? 0U : type);
      break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      set(out, 0U);
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      set(out, found.empty() ? -2 : ordinal);
      break;
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      set(out, mapping.physical ? nullptr : mapping.context);
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      set(out, range.begin);
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      set(out, range.size());
      break;
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
      set(out, mapping.range.begin);
      break;
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
      set(out, mapping.range.size());
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      set(out, found.empty() ? 0 : address);
      break;
    default:
      misuse("a pointer attribute that the fake does not know");
    }
  }
}

} // namespace

std::vector<Entry> allocation_entries() {
  return {FAKE_ENTRY(MemAlloc, 3020),
          FAKE_ENTRY(MemFree, 3020),
          FAKE_ENTRY(MemHostAlloc, 2020),
          FAKE_ENTRY(MemFreeHost, 2000),
          FAKE_ENTRY(MemHostRegister, 6050),
          FAKE_ENTRY(MemHostUnregister, 4000),
          FAKE_ENTRY(PointerGetAttributes, 7000)};
}

} // namespace fake
