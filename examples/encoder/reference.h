/* Random weights and batches, and the model in plain double arithmetic to check against. */
#ifndef ENCODER_REFERENCE_H
#define ENCODER_REFERENCE_H

#include "encoder.h"

GOV_BEGIN_DECLS

void random_weights(uint32_t *seed, struct encoder_weights *out);
/* Small batches are as common as large ones, so that every bucket is used. */
void random_batch(uint32_t *seed, struct encoder_batch *out);

/* The largest distance of an output from the reference; infinite if one is not a number. */
double reference_distance(const struct encoder_weights *weights, const struct encoder_batch *batch,
                          const struct encoder_output *output);
/* What rounding can account for, with random_weights. */
double reference_tolerance(bool half);

GOV_END_DECLS

#endif
