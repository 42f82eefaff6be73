/* Uploads a hundred small tensors in one batch, and reads one back into pageable memory.
 * Pass "host" to run with no GPU. */
#include <gov/gov.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { tensors = 100, rows = 8, columns = 32, elements = rows * columns };

static gov_error error;

static void check(gov_status status) {
  if (status != GOV_OK) {
    (void)fprintf(stderr, "%s\n", error.message);
    exit(1);
  }
}

int main(int argc, char **argv) {
  gov_provider_options options = {.struct_size = sizeof options};
  options.device.kind = argc > 1 && !strcmp(argv[1], "host") ? GOV_DEVICE_HOST : GOV_DEVICE_CUDA;
  gov_provider *device = NULL, *pinned = NULL;
  check(gov_provider_create(&options, &device, &error));
  options.flags = GOV_PROVIDER_PINNED;
  check(gov_provider_create(&options, &pinned, &error));
  gov_stream *stream = gov_provider_copy_stream(device);

  const int64_t shape[] = {rows, columns};
  const gov_dtype f32 = {GOV_DTYPE_FLOAT, 32, 1};
  uint64_t bytes = 0;
  check(gov_shape_bytes(shape, 2, &f32, &bytes, &error));

  gov_buffer staging, targets[tensors];
  gov_tensor_copy uploads[tensors];
  check(gov_provider_allocate(pinned, tensors * bytes, 256, NULL, 0, &staging, &error));
  for (int i = 0; i < tensors; ++i) {
    float *values = (float *)(staging.address + i * bytes);
    for (int j = 0; j < elements; ++j)
      values[j] = (float)i;
    check(gov_provider_allocate(device, bytes, 256, stream, 0, &targets[i], &error));
    uploads[i] = (gov_tensor_copy){{targets[i].address, shape, 2, f32},
                                   {(gov_address)values, shape, 2, f32}};
  }

  const gov_batch up = {.struct_size = sizeof up,
                        .direction = GOV_DIRECTION_UPLOAD,
                        .tensors = uploads,
                        .tensor_count = tensors};
  gov_completion uploaded = 0;
  check(gov_stream_transfer_async(stream, &up, &uploaded, &error));
  /* Safe at once: the pool keeps the memory from other use until the copies have read it. */
  check(gov_provider_deallocate(pinned, &staging, NULL, &error));
  check(gov_stream_wait(stream, uploaded, GOV_FOREVER, &error));

  float last[elements];
  const gov_range_copy download = {(gov_address)last, targets[tensors - 1].address, bytes};
  const gov_batch down = {.struct_size = sizeof down,
                          .flags = GOV_BATCH_PAGEABLE,
                          .direction = GOV_DIRECTION_DOWNLOAD,
                          .ranges = &download,
                          .range_count = 1};
  check(gov_stream_transfer(stream, &down, &error));
  printf("the last tensor holds %g\n", last[elements - 1]);

  for (int i = 0; i < tensors; ++i)
    check(gov_provider_deallocate(device, &targets[i], stream, &error));
  gov_provider_release(pinned);
  gov_provider_release(device);
  return 0;
}
