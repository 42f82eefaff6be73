/* Queues the kernels: through the driver on a GPU, and as host functions on the host device. */
#ifndef ENCODER_LAUNCH_H
#define ENCODER_LAUNCH_H

#include "encoder.h"

enum kernel { kernel_embed, kernel_dense, kernel_pool, kernel_count };

struct launch {
  enum kernel kernel;
  unsigned blocks;
  struct encoder_step step;
};

/* gpu.c */
struct gpu;
gov_status gpu_open(uint32_t ordinal, struct gpu **out, gov_error *error);
/* The device's primary context must be current. */
gov_status gpu_launch(const struct gpu *gpu, gov_stream *stream, struct launch *launch,
                      gov_error *error);
void gpu_close(struct gpu *gpu);

/* twin.c. The launch must live as long as the plan. */
gov_status twin_launch(gov_stream *stream, struct launch *launch, gov_error *error);
/* Writes `count` floats as the kernels read them. */
void twin_convert(void *to, const void *floats, unsigned count, bool half);

gov_status refuse(gov_error *error, gov_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
