// These functions give the sizes of tensors and arrays, and throw for one that is invalid or too
// large. They keep no state, so any thread may call them.
#pragma once

#include <gov/tensor.h>

namespace gov {

uint64_t shape_bytes(const int64_t *shape, uint32_t rank, gov_dtype dtype);
// The bytes of either, which must have the same shape and type.
uint64_t matching_bytes(const gov_tensor &to, const gov_tensor &from);
uint64_t array_bytes(uint64_t count, uint64_t size);

} // namespace gov
