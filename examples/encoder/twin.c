/* The kernels' own source as host code, one thread after another. */
#include "launch.h"

#include <string.h>

static _Thread_local struct {
  unsigned x;
} blockIdx, threadIdx;

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-suspicious-include): CUDA's word and source */
#define __device__
#include "kernels.cu"
/* NOLINTEND(bugprone-reserved-identifier, bugprone-suspicious-include) */

static void run_grid(void *argument) {
  static void (*const kernels[kernel_count])(struct encoder_step) = {
      [kernel_embed] = encoder_embed, [kernel_dense] = encoder_dense, [kernel_pool] = encoder_pool};
  const struct launch *launch = argument;
  for (blockIdx.x = 0; blockIdx.x < launch->blocks; ++blockIdx.x)
    for (threadIdx.x = 0; threadIdx.x < encoder_block_threads; ++threadIdx.x)
      kernels[launch->kernel](launch->step);
}

gov_status twin_launch(gov_stream *stream, struct launch *launch, gov_error *error) {
  return gov_stream_launch_host(stream, run_grid, launch, error);
}

void twin_convert(void *to, const void *floats, unsigned count, bool half) {
  for (unsigned index = 0; index < count; ++index) {
    float value = 0;
    memcpy(&value, (const char *)floats + index * sizeof value, sizeof value);
    store(half, (uintptr_t)to, index, value);
  }
}
