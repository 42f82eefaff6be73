// The entry points of <gov/tensor.h> size tensors. They take no lock.
#include "capi/call.hpp"

#include "transfer/shape.hpp"

using namespace gov;

gov_status gov_shape_bytes(const int64_t *shape, uint32_t rank, const gov_dtype *dtype,
                           uint64_t *out, gov_error *error) {
  return guard(__func__, error,
               [&] { required(out, "out") = shape_bytes(shape, rank, required(dtype, "dtype")); });
}
