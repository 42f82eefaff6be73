/* It shares no code with the kernels, and knows no bucket and no padding. */
#include "reference.h"

#include <math.h>

static uint32_t random_below(uint32_t *seed, uint32_t bound) {
  *seed = *seed * 1664525U + 1013904223U;
  return (uint32_t)(((uint64_t)*seed * bound) >> 32);
}

static void random_row(uint32_t *seed, float *row, float largest) {
  for (int column = 0; column < encoder_width; ++column)
    row[column] = largest * ((float)random_below(seed, 1U << 20) / (1U << 19) - 1);
}

void random_weights(uint32_t *seed, struct encoder_weights *out) {
  for (int token = 0; token < encoder_vocabulary; ++token)
    random_row(seed, out->embedding[token], 1);
  for (int layer = 0; layer < encoder_layers; ++layer) {
    for (int row = 0; row < encoder_width; ++row)
      random_row(seed, out->layers[layer].matrix[row], 0.2F);
    random_row(seed, out->layers[layer].bias, 0.5F);
  }
}

void random_batch(uint32_t *seed, struct encoder_batch *out) {
  const uint32_t longest = encoder_most_length >> random_below(seed, 4);
  out->rows = 1 + random_below(seed, encoder_most_rows >> random_below(seed, 4));
  for (uint32_t row = 0; row < out->rows; ++row) {
    out->lengths[row] = 1 + random_below(seed, longest);
    for (uint32_t position = 0; position < out->lengths[row]; ++position)
      out->tokens[row][position] = random_below(seed, encoder_vocabulary);
  }
}

static void add_token(const struct encoder_weights *weights, uint32_t token, double *sum) {
  double state[encoder_width];
  for (int i = 0; i < encoder_width; ++i)
    state[i] = weights->embedding[token][i];
  for (int layer = 0; layer < encoder_layers; ++layer) {
    double product[encoder_width] = {0};
    for (int i = 0; i < encoder_width; ++i)
      for (int j = 0; j < encoder_width; ++j)
        product[j] += state[i] * weights->layers[layer].matrix[i][j];
    for (int i = 0; i < encoder_width; ++i)
      state[i] += fmax(product[i] + weights->layers[layer].bias[i], 0);
  }
  for (int i = 0; i < encoder_width; ++i)
    sum[i] += state[i];
}

double reference_distance(const struct encoder_weights *weights, const struct encoder_batch *batch,
                          const struct encoder_output *output) {
  double largest = 0;
  for (uint32_t row = 0; row < batch->rows; ++row) {
    double sum[encoder_width] = {0};
    for (uint32_t position = 0; position < batch->lengths[row]; ++position)
      add_token(weights, batch->tokens[row][position], sum);
    for (int i = 0; i < encoder_width; ++i) {
      const double distance = fabs(sum[i] / batch->lengths[row] - output->pooled[row][i]);
      largest = isnan(distance) ? INFINITY : fmax(largest, distance);
    }
  }
  return largest;
}

double reference_tolerance(bool half) { return half ? 1e-2 : 2e-5; }
