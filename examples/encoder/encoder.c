/* The model as gov sees it: tensors with lifetimes, and a callback that queues the work. */
#include "launch.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Step 0 embeds, step n is the nth layer, and the last pools. */
enum { step_count = encoder_layers + 2, last_step = step_count - 1 };

/* Rows, and their length. */
static const int64_t buckets[encoder_bucket_count][2] = {
    {1, 16},
    {4, 16},
    {encoder_most_rows, 16},
    {1, encoder_most_length},
    {4, encoder_most_length},
    {encoder_most_rows, encoder_most_length},
};

struct encoder {
  gov_provider *provider; /* which the weights keep good */
  gov_buffer weights;
  bool half;
  struct gpu *gpu; /* null on the host device */
  struct launch launches[encoder_bucket_count][step_count];
};

gov_status refuse(gov_error *error, gov_status status, const char *format, ...) {
  if (error) {
    *error = (gov_error){.status = status};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
  }
  return status;
}

static uint64_t number_bytes(const struct encoder *encoder) { return encoder->half ? 2 : 4; }

static gov_status describe(void *self, const int64_t *shape, gov_plan_tensor *tensors,
                           uint64_t count, gov_error *error) {
  if (count != encoder_tensor_count)
    return refuse(error, GOV_ERROR_INVALID_ARGUMENT, "it has %d tensors", encoder_tensor_count);
  const uint64_t rows = (uint64_t)shape[0], places = rows * (uint64_t)shape[1];
  tensors[encoder_tokens] =
      (gov_plan_tensor){.bytes = places * sizeof(uint32_t), .end = 1, .role = GOV_PLAN_INPUT};
  tensors[encoder_lengths] = (gov_plan_tensor){
      .bytes = rows * sizeof(uint32_t), .end = step_count, .role = GOV_PLAN_INPUT};
  tensors[encoder_pooled] = (gov_plan_tensor){
      .bytes = rows * encoder_width * sizeof(float), .begin = last_step, .role = GOV_PLAN_OUTPUT};
  /* One step writes each, and the next reads it, so two places serve them all. */
  for (uint64_t step = 0; step < last_step; ++step)
    tensors[encoder_hidden + step] = (gov_plan_tensor){
        .bytes = places * encoder_width * number_bytes(self), .begin = step, .end = step + 2};
  return GOV_OK;
}

static struct launch launch_of(const struct encoder *encoder, const gov_plan_capture *capture,
                               unsigned step) {
  const gov_address *tensors = capture->tensors;
  const unsigned rows = (unsigned)capture->shape[0], length = (unsigned)capture->shape[1];
  const unsigned threads = (step == last_step ? rows : rows * length) * encoder_width;
  const unsigned weight_row = step == 0 ? 0 : encoder_vocabulary + (step - 1) * (encoder_width + 1);
  return (struct launch){
      .kernel = step == 0 ? kernel_embed : (step == last_step ? kernel_pool : kernel_dense),
      .blocks = (threads + encoder_block_threads - 1) / encoder_block_threads,
      .step = {
          .to = tensors[step == last_step ? encoder_pooled : encoder_hidden + step],
          .from = tensors[step == 0 ? encoder_tokens : encoder_hidden + step - 1],
          .weights = encoder->weights.address + number_bytes(encoder) * encoder_width * weight_row,
          .lengths = tensors[encoder_lengths],
          .sizes = capture->sizes,
          .bucket_length = length,
          .half = encoder->half,
      }};
}

static gov_status enqueue(void *self, const gov_plan_capture *capture, gov_error *error) {
  struct encoder *encoder = self;
  gov_status status = GOV_OK;
  for (unsigned step = 0; step < step_count && status == GOV_OK; ++step) {
    struct launch *launch = &encoder->launches[capture->bucket][step];
    *launch = launch_of(encoder, capture, step);
    status = encoder->gpu ? gpu_launch(encoder->gpu, capture->stream, launch, error)
                          : twin_launch(capture->stream, launch, error);
  }
  return status;
}

static void destroy(void *self) {
  struct encoder *encoder = self;
  if (encoder->gpu)
    gpu_close(encoder->gpu);
  if (encoder->weights.id != 0)
    gov_provider_deallocate(encoder->provider, &encoder->weights, NULL, NULL);
  free(encoder);
}

const gov_model_vtable encoder_vtable = {sizeof encoder_vtable, 0, describe, enqueue, destroy};

static gov_status upload(struct encoder *encoder, const struct encoder_weights *weights,
                         gov_error *error) {
  const unsigned count = sizeof *weights / sizeof(float);
  void *numbers = calloc(count, number_bytes(encoder));
  if (!numbers)
    return refuse(error, GOV_ERROR_OUT_OF_HOST_MEMORY, "no memory to convert the weights");
  twin_convert(numbers, weights, count, encoder->half);
  const gov_status status =
      gov_provider_allocate_from_host(encoder->provider, numbers, count, number_bytes(encoder), 256,
                                      NULL, 0, &encoder->weights, error);
  free(numbers);
  return status;
}

gov_status encoder_create(gov_provider *provider, const struct encoder_weights *weights, bool half,
                          struct encoder **out, gov_error *error) {
  struct encoder *encoder = calloc(1, sizeof *encoder);
  if (!encoder)
    return refuse(error, GOV_ERROR_OUT_OF_HOST_MEMORY, "no memory for the encoder");
  encoder->provider = provider;
  encoder->half = half;
  gov_device device = {0};
  gov_status status = gov_provider_device(provider, &device, error);
  if (status == GOV_OK && device.kind == GOV_DEVICE_CUDA)
    status = gpu_open(device.ordinal, &encoder->gpu, error);
  if (status == GOV_OK)
    status = upload(encoder, weights, error);
  if (status == GOV_OK)
    *out = encoder;
  else
    destroy(encoder);
  return status;
}

gov_status encoder_create_executor(gov_provider *provider, const struct encoder_weights *weights,
                                   bool half, gov_executor **out, gov_error *error) {
  const gov_executor_options options = {.struct_size = sizeof options,
                                        .buckets = buckets[0],
                                        .bucket_count = encoder_bucket_count,
                                        .rank = 2,
                                        .tensor_count = encoder_tensor_count};
  struct encoder *encoder = NULL;
  gov_status status = encoder_create(provider, weights, half, &encoder, error);
  if (status == GOV_OK)
    status = gov_executor_create(provider, &options, &encoder_vtable, encoder, out, error);
  if (status != GOV_OK && encoder)
    destroy(encoder);
  return status;
}
