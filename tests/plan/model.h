/* A model of copies alone, so that it runs on every device. A bucket of product n passes n bytes
 * from its input to its output through three scratch tensors of n * `scale` bytes each, and gives
 * the run's sizes as a second output. */
#ifndef GOV_TESTS_PLAN_MODEL_H
#define GOV_TESTS_PLAN_MODEL_H

#include "fixtures.h"

enum { INPUT, FIRST, SECOND, THIRD, OUTPUT, SIZES, SPARE, TENSORS };

struct model {
  uint32_t rank;
  uint64_t scale;
  gov_plan_tensor spare; /* which the work does not touch */
  gov_status describe_status;
  /* Runs in the middle of enqueue. */
  gov_status (*meddle)(struct model *, const gov_plan_capture *, gov_error *);
  void *context;

  gov_address tensors[TENSORS]; /* of the latest enqueue */
  atomic_uint descriptions, enqueues, destructions;
};

extern const gov_model_vtable model_vtable;

/* It outlives the test, as an executor may. */
struct model *make_model(uint32_t rank, uint64_t scale);
gov_executor_options options_for(const struct model *model, const int64_t *buckets, uint32_t count);

/* Released after the test, unless dropped before. */
gov_executor *make_executor(gov_provider *provider, struct model *model,
                            gov_executor_options options);
void drop_executor(gov_executor *executor);

/* Three buckets of one dimension, for a model of scale MiB. Each plan needs a little over twice
 * its size in MiB. */
enum { SMALL, MEDIUM, LARGE };
extern const int64_t three_buckets[3];

struct scene {
  gov_provider *provider;
  struct model *model;
  gov_executor *executor;
};
struct scene make_scene(gov_provider *provider);
/* With all three plans built. */
struct scene warm_scene(gov_provider *provider);

gov_plan_info plan_of(gov_executor *executor, uint32_t bucket);
/* A bit for each warm bucket of the three. */
unsigned warm_set(gov_executor *executor);
void prepare(gov_executor *executor, uint32_t bucket);

gov_run begin(gov_executor *executor, const int64_t *sizes);
/* Launches with fresh input, and checks both outputs. */
void launch_and_check(gov_executor *executor, const gov_run *run, const int64_t *sizes);
/* A whole checked run, which gives its bucket. */
uint32_t run_with(gov_executor *executor, const int64_t *sizes);
#define RUN(executor, ...) run_with(executor, (const int64_t[]){__VA_ARGS__})
/* A checked run of each of the three buckets. */
void run_all(gov_executor *executor);

#endif
