/* One batch through the executor. */
#include "launch.h"

#include <string.h>

/* The kernels trust what they are given. Gives the rows, and the longest one's length. */
static gov_status measure(const struct encoder_batch *batch, int64_t sizes[2], gov_error *error) {
  if (batch->rows > encoder_most_rows)
    return refuse(error, GOV_ERROR_INVALID_ARGUMENT, "a batch has up to %d rows",
                  encoder_most_rows);
  sizes[0] = batch->rows;
  for (uint32_t row = 0; row < batch->rows; ++row) {
    const uint32_t length = batch->lengths[row];
    if (length == 0 || length > encoder_most_length)
      return refuse(error, GOV_ERROR_INVALID_ARGUMENT, "row %u needs 1 to %d tokens", row,
                    encoder_most_length);
    for (uint32_t position = 0; position < length; ++position)
      if (batch->tokens[row][position] >= encoder_vocabulary)
        return refuse(error, GOV_ERROR_INVALID_ARGUMENT, "row %u has an unknown token", row);
    sizes[1] = length > sizes[1] ? length : sizes[1];
  }
  return GOV_OK;
}

/* Rows lie the bucket's length apart, and are padded with token 0 up to the longest. */
static void write_inputs(const gov_run *run, const struct encoder_batch *batch, int64_t longest) {
  memcpy((void *)run->host[encoder_lengths], batch->lengths, batch->rows * sizeof(uint32_t));
  for (uint32_t row = 0; row < batch->rows; ++row) {
    uint32_t *tokens = (uint32_t *)run->host[encoder_tokens] + row * run->shape[1];
    for (uint32_t position = 0; position < longest; ++position)
      tokens[position] = position < batch->lengths[row] ? batch->tokens[row][position] : 0;
  }
}

gov_status encoder_run(gov_executor *executor, const struct encoder_batch *batch,
                       struct encoder_output *out, gov_error *error) {
  int64_t sizes[2] = {0, 0};
  gov_run run = {.struct_size = sizeof run};
  gov_status status = measure(batch, sizes, error);
  if (status != GOV_OK)
    return status;
  status = gov_executor_begin(executor, sizes, &run, error);
  if (status != GOV_OK)
    return status;
  write_inputs(&run, batch, sizes[1]);
  status = gov_executor_launch(executor, error);
  if (status == GOV_OK)
    memcpy(out->pooled, (const void *)run.host[encoder_pooled], batch->rows * sizeof *out->pooled);
  gov_executor_end(executor);
  return status;
}
