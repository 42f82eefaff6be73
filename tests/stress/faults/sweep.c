/* Each kind of fault, at each point of each scenario. These tests never call gov themselves, so
 * that their children can. GOV_TEST_SCENARIO chooses scenarios by a part of the name, and prints
 * their counts. With GOV_SWEEP_STRIDE=n a sweep tries only every n-th point, and GOV_SWEEP_OFFSET
 * chooses which: any n offsets in a row cover all the points. */
#include "step.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { DRIVER_NEEDS = DRIVER_TAKES | DRIVER_WORKS };

static const struct fault *sweep_fault;
static unsigned first_point, stride;

/* The second run, since the first may still be ending a thread or filling a cache. */
static void take_baseline(const struct scenario *scenario, struct run *run) {
  run->fault = NULL;
  run->host_baseline.count = run->device_baseline.count = 0;
  run_scenario(scenario, run);
  if (!(scenario->where & FRESH))
    run_scenario(scenario, run);
}

/* Goes on until a run ends before its n-th point. */
static bool each_point(bool (*attempt)(const struct scenario *, struct run *),
                       const struct scenario *scenario, struct run *run) {
  run->fault = sweep_fault;
  for (run->nth = first_point;; run->nth += stride) {
    const unsigned strikes = run->strikes;
    if (!attempt(scenario, run))
      return false;
    if (run->strikes == strikes)
      return true;
  }
}

static bool here(const struct scenario *scenario, struct run *run) {
  run_scenario(scenario, run);
  return true;
}

static bool apart(const struct scenario *scenario, struct run *run) {
  const struct census host = run->host_baseline;
  const struct census device = run->device_baseline;
  const bool passed = in_child(run_scenario, scenario, run);
  run->host_baseline = host;
  run->device_baseline = device;
  return passed;
}

/* The process keeps the records of as many providers as it has had at once, and one that ends on
 * its own thread can overlap with the next. */
static void stock_records(void) {
  gov_provider *providers[4];
  for (size_t i = 0; i < COUNT(providers); ++i) {
    providers[i] = make_provider(0);
    deallocate(providers[i], allocate(providers[i], 1, NULL), NULL);
  }
  for (size_t i = 0; i < COUNT(providers); ++i)
    drop_provider(providers[i]);
}

static void sweep_here(const struct scenario *scenario, struct run *run) {
  stock_records();
  take_baseline(scenario, run);
  each_point(here, scenario, run);
  /* LeakSanitizer looks at this exit, and sees what the census does not. A fault that keeps
   * the driver from taking something back excuses a leak. */
  if (!((sweep_fault->starts_at | sweep_fault->goes_on) & (DRIVER_RETURNS | DRIVER_CONTEXT)))
    exit(0);
}

static bool sweep_scenario(const struct scenario *scenario, struct run *run) {
  const bool loses_device = sweep_fault->result == CUDA_ERROR_LAUNCH_FAILED;
  if (!loses_device && !(scenario->where & FRESH))
    return in_child(sweep_here, scenario, run);
  if (!in_child(take_baseline, scenario, run))
    return false;
  if (!loses_device)
    return each_point(apart, scenario, run);
  const unsigned steps = run->steps;
  for (run->only_step = 1; run->only_step <= steps; ++run->only_step)
    if (!each_point(apart, scenario, run))
      return false;
  return true;
}

static unsigned setting(const char *name, unsigned otherwise) {
  const char *text = getenv(name);
  char *end = NULL;
  const unsigned long value = text ? strtoul(text, &end, 10) : otherwise;
  if (text && (end == text || *end != '\0' || value > INT_MAX))
    failed(__FILE__, __LINE__, "%s is `%s`, not a number from 0 to %d", name, text, INT_MAX);
  return (unsigned)value;
}

/* Gives the number of faults that struck. */
static unsigned sweep_scenarios(bool *passed) {
  const char *chosen = getenv("GOV_TEST_SCENARIO");
  struct run *run = make_run();
  unsigned strikes = 0;
  for (const struct scenario *each = scenarios; each; each = each->next) {
    if (!running_on(each->where) || (chosen && !strstr(each->name, chosen)))
      continue;
    *run = (struct run){0};
    *passed = sweep_scenario(each, run) && *passed;
    strikes += run->strikes;
    if (chosen)
      printf("%s: %u faults, %u failed calls\n", each->name, run->strikes, run->failed_calls);
    (void)fflush(stdout);
  }
  return strikes;
}

/* `number` makes the sweeps of one run start at different points. */
static void sweep(struct fault fault, unsigned number) {
  const unsigned offset = setting("GOV_SWEEP_OFFSET", 0);
  const unsigned given_stride = setting("GOV_SWEEP_STRIDE", 1);
  CHECK(given_stride != 0);
  bool passed = true;
  sweep_fault = &fault;
  stride = given_stride;
  first_point = 1 + (offset + number) % stride;
  alarm(0); /* each run has a watchdog */
  unsigned strikes = sweep_scenarios(&passed);
  /* No step has as many points as were passed over, so this sweep is short enough to run whole. */
  if (strikes == 0 && first_point != 1) {
    first_point = stride = 1;
    strikes = sweep_scenarios(&passed);
  }
  sweep_fault = NULL;
  if (!passed)
    failed(__FILE__, __LINE__, "a scenario failed, with GOV_SWEEP_STRIDE=%u GOV_SWEEP_OFFSET=%u",
           given_stride, offset);
  CHECK(strikes != 0);
}

#define SWEEP(where, name, ...)                                                                    \
  TEST((where) | ALONE, name) { sweep((struct fault){#name, __VA_ARGS__}, __LINE__); }

SWEEP(HOST | FAKE, the_host_is_short_once, HOST_TAKES, 0, CUDA_SUCCESS)
SWEEP(HOST | FAKE, the_host_is_short_for_good, HOST_TAKES, HOST_TAKES, CUDA_SUCCESS)
SWEEP(HOST, the_host_will_not_take_pages_back, HOST_RETURNS, HOST_RETURNS, CUDA_SUCCESS)
SWEEP(FAKE, the_driver_is_out_of_memory_once, DRIVER_TAKES, 0, CUDA_ERROR_OUT_OF_MEMORY)
SWEEP(FAKE, the_driver_is_out_of_memory_for_good, DRIVER_TAKES, DRIVER_TAKES,
      CUDA_ERROR_OUT_OF_MEMORY)
SWEEP(FAKE, the_driver_fails_once, DRIVER_NEEDS, 0, CUDA_ERROR_UNKNOWN)
SWEEP(FAKE, the_driver_fails_for_good, DRIVER_NEEDS, DRIVER_NEEDS, CUDA_ERROR_UNKNOWN)
SWEEP(FAKE, the_driver_fails_one_pop_of_the_context, DRIVER_POPS, 0, CUDA_ERROR_UNKNOWN)
/* These three are apart from the others, since they excuse a leak of the driver's objects. */
SWEEP(FAKE, the_driver_will_not_take_one_thing_back, DRIVER_RETURNS, 0, CUDA_ERROR_UNKNOWN)
SWEEP(FAKE, the_driver_fails_one_switch_of_context, DRIVER_CONTEXT, 0, CUDA_ERROR_UNKNOWN)
SWEEP(FAKE, the_driver_fails_even_the_rollback, DRIVER_NEEDS | DRIVER_RETURNS, DRIVER_ANY,
      CUDA_ERROR_UNKNOWN)
SWEEP(FAKE, the_device_is_lost, DRIVER_NEEDS | DRIVER_RETURNS, 0, CUDA_ERROR_LAUNCH_FAILED)
