/* How an executor ends, and how threads share one. */
#include "model.h"

TEST(ANYWHERE, the_last_release_destroys_the_model_once_and_returns_the_memory) {
  const struct scene scene = make_scene(make_provider(0));
  RUN(scene.executor, 8);
  gov_executor_retain(scene.executor);
  drop_executor(scene.executor);
  EQUAL(scene.model->destructions, 0);
  RUN(scene.executor, 1);
  gov_executor_release(scene.executor);
  EQUAL(scene.model->destructions, 1);
  EQUAL(stats(scene.provider).committed_bytes, 0);
  wait_idle(scene.provider);
  EQUAL(stats(scene.provider).live_buffers, 0);
  drop_provider(scene.provider);
  EQUAL(scene.model->destructions, 1);
}

TEST(ANYWHERE, an_executor_keeps_its_providers_alive_and_copies_its_arguments) {
  gov_provider *provider = make_provider(0);
  struct model *model = make_model(1, 1);
  int64_t buckets[] = {4};
  gov_model_vtable vtable = model_vtable;
  vtable.destroy = NULL;
  gov_executor_options options = options_for(model, buckets, 1);
  options.pinned = make_pinned(0);
  gov_executor *executor = NULL;
  OK(gov_executor_create(provider, &options, &vtable, model, &executor, &error));
  drop_provider(provider);
  drop_provider(options.pinned);
  buckets[0] = 0;
  vtable.enqueue = NULL;
  RUN(executor, 4);
  gov_executor_release(executor);
  EQUAL(model->destructions, 0);
}

static gov_status status_in_host_function;

static void use_and_release(void *executor) {
  status_in_host_function = gov_executor_prepare(executor, SMALL, NULL);
  gov_executor_release(executor);
}

TEST(ANYWHERE, a_host_function_can_release_an_executor_but_not_use_it) {
  for (int own_stream = 0; own_stream < 2; ++own_stream) {
    const struct scene scene = make_scene(make_provider(0));
    RUN(scene.executor, 8);
    gov_stream *stream =
        own_stream ? gov_executor_stream(scene.executor) : make_stream(scene.provider, 0);
    /* Shut, so that the stream is still good while the call below uses it. */
    close_gate(stream);
    cancel_after_test(scene.executor);
    OK(gov_stream_launch_host(stream, use_and_release, scene.executor, &error));
    open_gate();
    EVENTUALLY(scene.model->destructions == 1);
    EQUAL(status_in_host_function, GOV_ERROR_WOULD_DEADLOCK);
    EVENTUALLY(stats(scene.provider).committed_bytes == 0);
  }
}

struct handover {
  gov_executor *executor;
  gov_run run;
};

static void finish_run(unsigned index, void *shared) {
  (void)index;
  const struct handover *handover = shared;
  launch_and_check(handover->executor, &handover->run, three_buckets);
  gov_executor_end(handover->executor);
}

TEST(ANYWHERE, another_thread_can_go_on_with_a_run) {
  gov_executor *executor = make_scene(make_provider(0)).executor;
  struct handover handover = {executor, begin(executor, three_buckets)};
  run_threads(1, finish_run, &handover);
  RUN(executor, 8);
}

enum { rounds = 40 };

/* Both refusals are another thread's doing, and pass. */
static void run_when_possible(gov_executor *executor, int64_t size) {
  gov_run run = {.struct_size = sizeof run};
  gov_status status = GOV_OK;
  EVENTUALLY((status = gov_executor_begin(executor, &size, &run, &error)) != GOV_ERROR_BUSY &&
             status != GOV_ERROR_OVER_BUDGET);
  OK(status);
  launch_and_check(executor, &run, &size);
  gov_executor_end(executor);
}

static void run_and_press(unsigned index, void *shared) {
  const struct scene *scene = (const struct scene *)shared + index % 2;
  uint32_t seed = index;
  for (int round = 0; round < rounds; ++round) {
    run_when_possible(scene->executor, next_random(&seed) % 9);
    gov_lease *lease = NULL;
    const gov_status status =
        gov_lease_take(gov_provider_budget(scene->provider), 16 * MiB, NULL, &lease, NULL, &error);
    CHECK(status == GOV_OK || status == GOV_ERROR_OVER_BUDGET);
    gov_lease_release(lease);
  }
}

TEST(ANYWHERE, threads_take_turns_at_executors_that_evict_each_other) {
  gov_provider *provider = make_provider(24 * MiB);
  struct scene scenes[] = {make_scene(provider), make_scene(provider)};
  run_threads(4, run_and_press, scenes);
  uint64_t runs = 0, builds = 0;
  for (uint32_t plan = 0; plan < 6; ++plan) {
    runs += plan_of(scenes[plan / 3].executor, plan % 3).runs;
    builds += plan_of(scenes[plan / 3].executor, plan % 3).builds;
  }
  EQUAL(runs, 4 * rounds);
  CHECK(builds > 6);
  CHECK(stats(provider).peak_committed_bytes <= 24 * MiB);
}

static atomic_bool builds_ended;

static void build_or_free(unsigned index, void *argument) {
  const struct scene *scene = argument;
  for (int round = 0; index == 0 && round < 300; ++round) {
    prepare(scene->executor, SMALL);
    OK(gov_executor_evict(scene->executor, SMALL, &error));
  }
  if (index == 0)
    builds_ended = true;
  while (!builds_ended) {
    const gov_buffer buffer = allocate(scene->provider, 256, NULL);
    const gov_status status = gov_provider_deallocate_sync(scene->provider, &buffer, &error);
    CHECK(status == GOV_OK || status == GOV_ERROR_CAPTURING);
    if (status != GOV_OK)
      deallocate(scene->provider, buffer, NULL);
  }
}

TEST(ANYWHERE, a_waiting_free_never_breaks_another_threads_build) {
  struct scene scene = make_scene(make_provider(0));
  run_threads(3, build_or_free, &scene);
  run_all(scene.executor);
}
