/* Dense tensors, as batches take them. */
#ifndef GOV_TENSOR_H
#define GOV_TENSOR_H

#include "status.h"

/* DLPack's type codes. gov only compares them, so any other of DLPack's works too. */
#define GOV_DTYPE_INT 0U
#define GOV_DTYPE_UINT 1U
#define GOV_DTYPE_FLOAT 2U
#define GOV_DTYPE_BFLOAT 4U
#define GOV_DTYPE_COMPLEX 5U
#define GOV_DTYPE_BOOL 6U

/* An element type, laid out as DLPack's DLDataType. bits * lanes must make whole bytes. */
typedef struct gov_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} gov_dtype;

/* Elements with no gaps between them. Rank 0 is one element, and `shape` may then be null. */
typedef struct gov_tensor {
  gov_address address;
  const int64_t *shape;
  uint32_t rank;
  gov_dtype dtype;
} gov_tensor;

GOV_BEGIN_DECLS

/* Gives the bytes of a shape. A zero dimension makes that 0, whatever the size of the others.
 * Refuses a negative dimension, a type that is not whole bytes, and 2^60 bytes or more. Since 1.0.
 */
GOV_API gov_status gov_shape_bytes(const int64_t *shape, uint32_t rank, const gov_dtype *dtype,
                                   uint64_t *out, gov_error *error);

GOV_END_DECLS

#endif
