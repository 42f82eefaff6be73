/* A small text encoder on a gov executor: an embedding, dense layers, and a masked mean. */
#ifndef ENCODER_H
#define ENCODER_H

#include "kernels.h"

#include <gov/gov.h>

#include <stdbool.h>

enum {
  encoder_vocabulary = 256,
  encoder_layers = 3,
  encoder_most_rows = 16,
  encoder_most_length = 64,
  encoder_bucket_count = 6,
};

/* The model's tensors. There is a hidden one after the embedding, and one after each layer. */
enum {
  encoder_tokens,
  encoder_lengths,
  encoder_pooled,
  encoder_hidden,
  encoder_tensor_count = encoder_hidden + encoder_layers + 1,
};

struct encoder_weights {
  float embedding[encoder_vocabulary][encoder_width];
  struct {
    float matrix[encoder_width][encoder_width];
    float bias[encoder_width];
  } layers[encoder_layers];
};

struct encoder_batch {
  uint32_t rows;
  uint32_t lengths[encoder_most_rows];
  uint32_t tokens[encoder_most_rows][encoder_most_length];
};

struct encoder_output {
  float pooled[encoder_most_rows][encoder_width];
};

struct encoder;

GOV_BEGIN_DECLS

/* Its `self` is an encoder. */
extern const gov_model_vtable encoder_vtable;

/* Puts the weights on the provider's device, as F16 or F32, and loads the kernels. */
gov_status encoder_create(gov_provider *provider, const struct encoder_weights *weights, bool half,
                          struct encoder **out, gov_error *error);

/* Makes an encoder, and an executor that owns it. */
gov_status encoder_create_executor(gov_provider *provider, const struct encoder_weights *weights,
                                   bool half, gov_executor **out, gov_error *error);

/* Encodes a batch. Once its bucket is warm, this allocates nothing. */
gov_status encoder_run(gov_executor *executor, const struct encoder_batch *batch,
                       struct encoder_output *out, gov_error *error);

GOV_END_DECLS

#endif
