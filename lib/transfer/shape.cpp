// This file multiplies dimensions without overflow, and compares shapes. It has no state.
#include "transfer/shape.hpp"

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace gov {
namespace {

uint64_t capped_product(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) || product > max_bytes ? max_bytes : product;
}

} // namespace

uint64_t shape_bytes(const int64_t *shape, uint32_t rank, gov_dtype dtype) {
  const uint32_t bits = uint32_t{dtype.bits} * dtype.lanes;
  if (bits == 0 || bits % 8 != 0)
    fail(GOV_ERROR_INVALID_ARGUMENT, "an element of %u lanes of %u bits is not whole bytes",
         dtype.lanes, dtype.bits);
  if (!shape && rank != 0)
    fail(GOV_ERROR_INVALID_ARGUMENT, "the shape is null, with rank %u", rank);
  uint64_t bytes = bits / 8;
  for (uint32_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] < 0)
      fail(GOV_ERROR_INVALID_ARGUMENT, "dimension %u is negative (%" PRId64 ")", axis, shape[axis]);
    bytes = capped_product(bytes, static_cast<uint64_t>(shape[axis]));
  }
  if (bytes == max_bytes)
    fail(GOV_ERROR_INVALID_ARGUMENT, "the shape's byte count overflows: it is 2^60 or more");
  return bytes;
}

uint64_t matching_bytes(const gov_tensor &to, const gov_tensor &from) {
  const gov_dtype a = to.dtype;
  const gov_dtype b = from.dtype;
  if (a.code != b.code || a.bits != b.bits || a.lanes != b.lanes)
    fail(
        GOV_ERROR_INVALID_ARGUMENT,
        "the element types differ: (code, bits, lanes) is (%u, %u, %u) in `to` and (%u, %u, %u) in "
        "`from`",
        a.code, a.bits, a.lanes, b.code, b.bits, b.lanes);
  if (to.rank != from.rank)
    fail(GOV_ERROR_INVALID_ARGUMENT, "the shapes differ: `to` has rank %u and `from` %u", to.rank,
         from.rank);
  const uint64_t bytes = shape_bytes(to.shape, to.rank, a);
  shape_bytes(from.shape, from.rank, b);
  for (uint32_t axis = 0; axis < to.rank; ++axis)
    if (to.shape[axis] != from.shape[axis])
      fail(GOV_ERROR_INVALID_ARGUMENT,
           "the shapes differ: dimension %u is %" PRId64 " in `to` and %" PRId64 " in `from`", axis,
           to.shape[axis], from.shape[axis]);
  return bytes;
}

uint64_t array_bytes(uint64_t count, uint64_t size) {
  const uint64_t bytes = capped_product(count, size);
  if (bytes == max_bytes)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "the byte count of %" PRIu64 " elements of %" PRIu64 " bytes overflows", count, size);
  return bytes;
}

} // namespace gov
