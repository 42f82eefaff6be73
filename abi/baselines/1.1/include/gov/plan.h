/* Plans: a model's work for batches of varying shape, replayed as graphs with no allocation.
 *
 * An executor has buckets of shapes. For each one it can build a plan: the model's tensors laid out
 * by lifetime, and one graph that uploads the inputs, runs the model and downloads the outputs. A
 * run takes the smallest bucket that holds its sizes:
 *
 *   gov_executor_begin   then write the inputs to their host addresses
 *   gov_executor_launch  then read the outputs from theirs
 *   gov_executor_end
 *
 * An executor makes one run at a time, so its plans share their memory, which is that of the
 * largest. Nothing in a plan's tensors lasts from one run to the next. For runs at once, make two
 * executors.
 */
#ifndef GOV_PLAN_H
#define GOV_PLAN_H

#include "budget.h"

#define GOV_PLAN_SCRATCH 0U
#define GOV_PLAN_INPUT 1U  /* live from the start, whatever its `begin` */
#define GOV_PLAN_OUTPUT 2U /* live to the end, whatever its `end` */

/* Live for the model's steps begin <= t < end. */
typedef struct gov_plan_tensor {
  uint64_t bytes;
  uint64_t align; /* a power of two up to 2 MiB; 256 at least is given */
  uint64_t begin;
  uint64_t end;
  uint32_t role;     /* GOV_PLAN_* */
  uint32_t reserved; /* must be 0 */
} gov_plan_tensor;

/* What gov gives a model to queue its work with. Later versions may append to it. */
typedef struct gov_plan_capture {
  uint32_t struct_size;
  uint32_t bucket;
  const int64_t *shape;       /* the bucket's */
  gov_stream *stream;         /* which is being captured */
  const gov_address *tensors; /* on the device */
  gov_address sizes; /* on the device: the real sizes of each run, an int64_t a dimension */
} gov_plan_capture;

/* The host's model. A callback that fails returns a status, and may write a message to `error`. */
typedef struct gov_model_vtable {
  uint32_t struct_size;
  uint32_t flags; /* none is defined */

  /* Fills in the tensors for a bucket's shape; they start zeroed. Called for each bucket when the
   * executor is made. */
  gov_status (*describe)(void *self, const int64_t *shape, gov_plan_tensor *tensors,
                         uint64_t tensor_count, gov_error *error);

  /* Queues the work on capture->stream, each time a plan is built, with the device's primary
   * context current. The work must read the real sizes from capture->sizes. The host device records
   * gov's copies, fills and host functions on that one stream. */
  gov_status (*enqueue)(void *self, const gov_plan_capture *capture, gov_error *error);

  /* Optional. Called once, last, and only if the executor was made. */
  void (*destroy)(void *self);
} gov_model_vtable;

/* Other claims do not evict its plans. */
#define GOV_EXECUTOR_NO_EVICTION 0x1U

typedef struct gov_executor_options {
  uint32_t struct_size;
  uint32_t flags;         /* GOV_EXECUTOR_* */
  const int64_t *buckets; /* bucket_count shapes of `rank` dimensions, one after another */
  uint32_t bucket_count;
  uint32_t rank;
  uint64_t tensor_count;
  /* A pinned provider of the same device, for the inputs and outputs. If null, gov makes one. */
  gov_provider *pinned;
  uint64_t layout_effort; /* for each plan, as in layout.h; 0 is 50 million, a tenth of a second */
  gov_tag tag;
  int32_t eviction_priority; /* as a reclaimer on the provider's budget */
} gov_executor_options;

/* A run that has begun. What it points to is good until the run ends. */
typedef struct gov_run {
  uint32_t struct_size;
  uint32_t bucket;
  const int64_t *shape;    /* the bucket's, which the tensors are laid out for */
  const gov_address *host; /* for each tensor: pinned memory for an input or output, or else 0 */
  const gov_plan_tensor *tensors;
} gov_run;

typedef struct gov_plan_info {
  uint32_t struct_size;
  uint32_t warm;          /* 1 if the bucket has a plan; the bytes are 0 if not */
  const int64_t *shape;   /* good while the executor is */
  uint64_t device_bytes;  /* which it shares with the other plans */
  uint64_t staging_bytes; /* pinned, and shared likewise */
  uint64_t builds;
  uint64_t runs;
} gov_plan_info;

typedef struct gov_executor gov_executor;

GOV_BEGIN_DECLS

/* Makes an executor, of which the caller owns one reference. It takes the staging memory of the
 * largest bucket, and builds no plan. Like making a pinned provider, it may wait for the device.
 * The table is copied. On success gov owns `self` until `destroy`. Errors: CALLBACK, or whatever
 * `describe` returns; OVER_BUDGET, OUT_OF_MEMORY, WRONG_DEVICE, CLOSED, ASLEEP. Since 1.0. */
GOV_API gov_status gov_executor_create(gov_provider *provider, const gov_executor_options *options,
                                       const gov_model_vtable *vtable, void *self,
                                       gov_executor **out, gov_error *error);

/* Finds the bucket that holds `rank` sizes in every dimension: the least by the product of its
 * dimensions, and of equals the first. None is INVALID_ARGUMENT. Since 1.0. */
GOV_API gov_status gov_executor_choose(const gov_executor *executor, const int64_t *sizes,
                                       uint32_t *bucket, gov_error *error);

/* Builds a bucket's plan ahead of time, unless it is warm. Its memory is a claim on the provider.
 * After a failure everything is as before. Errors: BUSY during a run; OVER_BUDGET, OUT_OF_MEMORY,
 * ASLEEP; CAPTURING if `enqueue` broke the capture; CALLBACK, or whatever it returns. Since 1.0. */
GOV_API gov_status gov_executor_prepare(gov_executor *executor, uint32_t bucket, gov_error *error);

/* Begins a run of `rank` sizes, building the plan if need be. Any thread may go on with it.
 * Errors: as gov_executor_choose and gov_executor_prepare. Since 1.0. */
GOV_API gov_status gov_executor_begin(gov_executor *executor, const int64_t *sizes, gov_run *run,
                                      gov_error *error);

/* Launches the run's graph on the executor's stream, and waits. Inputs and outputs are copied at
 * the bucket's size. It can be called again. Errors: ASLEEP. Since 1.0. */
GOV_API gov_status gov_executor_launch(gov_executor *executor, gov_error *error);

/* Ends the run, after which plans can be evicted. With no run, or null, it does nothing. Since 1.0.
 */
GOV_API void gov_executor_end(gov_executor *executor);

/* The stream that graphs are launched on, to join behind other work; null for null. The caller gets
 * no new reference. Since 1.0. */
GOV_API gov_stream *gov_executor_stream(gov_executor *executor);

/* Describes a bucket and its plan. Ask for each to list the warm ones. Since 1.0. */
GOV_API gov_status gov_executor_describe(gov_executor *executor, uint32_t bucket,
                                         gov_plan_info *out, gov_error *error);

/* Drops a bucket's plan, if it has one. Memory that no other plan needs goes back to the provider.
 * Errors: BUSY during a run. Since 1.0. */
GOV_API gov_status gov_executor_evict(gov_executor *executor, uint32_t bucket, gov_error *error);

/* Null is ignored by these two. The last release drops every plan and calls `destroy`, at once
 * unless it is made in a host function. Since 1.0. */
GOV_API void gov_executor_retain(gov_executor *executor);
GOV_API void gov_executor_release(gov_executor *executor);

GOV_END_DECLS

#endif
