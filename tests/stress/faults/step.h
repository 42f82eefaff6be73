/* One run of a scenario. */
#ifndef GOV_TESTS_STEP_H
#define GOV_TESTS_STEP_H

#include "census.h"

/* In memory that a sweep shares with its child processes, so that it can say where one died. */
struct run {
  const struct fault *fault; /* or null */
  unsigned nth;
  unsigned only_step; /* from 1; or 0 to plant the fault in each */

  unsigned steps;
  struct {
    const char *call;
    char point[40]; /* where the fault struck, if it did */
  } log[64];
  unsigned strikes, failed_calls;

  /* Of a run with no fault, and empty before it. */
  struct census host_baseline, device_baseline;
};

/* Ends the process if anything is amiss. */
void run_scenario(const struct scenario *scenario, struct run *run);

/* Runs `body` in a process of its own. False, with the story told, if that did not end well. */
bool in_child(void (*body)(const struct scenario *, struct run *), const struct scenario *scenario,
              struct run *run);
struct run *make_run(void);

#endif
