#include "step.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { watchdog_seconds = 30 };

static struct run *current;
static struct scene scene;
static struct census before;
static bool retrying;
static unsigned struck_kinds;
static jmp_buf cut_short;

static bool loses_device(void) {
  return current->fault && current->fault->result == CUDA_ERROR_LAUNCH_FAILED;
}

gov_status lend(gov_status status) {
  scene.lent += status == GOV_OK;
  return status;
}

bool is_undisturbed(void) { return struck_kinds == 0; }

/* What could not be given back stays charged. That is the fault's doing, and no leak of gov's. */
static bool has_quarantined(void) {
  return loses_device() || scene.quarantined ||
         (struck_kinds & (DRIVER_RETURNS | DRIVER_CONTEXT | DRIVER_BESIDE | HOST_RETURNS)) != 0;
}

void begin_step(const char *call) {
  CHECK(current->steps < COUNT(current->log));
  current->log[current->steps].call = call;
  current->log[current->steps++].point[0] = '\0';
  retrying = false;
  before = visible_state(&scene);
  const bool spared = current->only_step != 0 && current->only_step != current->steps;
  plant(spared ? NULL : current->fault, current->nth);
}

static uint32_t explained_by(struct strike strike) {
  if (!(strike.kinds & DRIVER_ANY))
    return strike.statuses;
  if (loses_device())
    return STATUS(DEVICE_LOST) | STATUS(DRIVER);
  return current->fault->result == CUDA_ERROR_OUT_OF_MEMORY
             ? STATUS(OUT_OF_MEMORY) | STATUS(OUT_OF_ADDRESS_SPACE)
             : STATUS(DRIVER);
}

static void check_failure(gov_status status, uint32_t explained) {
  const char *call = current->log[current->steps - 1].call;
  if (!(explained >> status & 1U))
    failed(__FILE__, __LINE__, "no fault explains %s: %s", gov_status_name(status), error.message);
  EQUAL(error.status, status);
  CHECK(strncmp(error.message, call, strcspn(call, "(")) == 0);
  if (status == GOV_ERROR_DRIVER && current->fault->result == CUDA_ERROR_UNKNOWN &&
      !has_quarantined())
    EQUAL(error.native_code, CUDA_ERROR_UNKNOWN);
  ++current->failed_calls;
}

/* A driver that would neither pop nor unset gov's context has left it current. */
static void check_context(unsigned kinds) {
  while (kinds & DRIVER_BESIDE && current_context())
    pop_context();
  CHECK(!(kinds & DRIVER_ANY) || !current_context());
}

bool must_retry(gov_status status, gov_status expected, gov_status excused) {
  if (retrying && loses_device()) {
    CHECK(status == expected || status == excused || status == GOV_ERROR_DEVICE_LOST);
    longjmp(cut_short, 1);
  }
  const struct strike strike = retrying ? (struct strike){0} : lift();
  if (!strike.point) {
    /* A page that would not go may be in the way, by its charge or by its address. */
    if (status != expected && has_quarantined() &&
        (status == GOV_ERROR_OVER_BUDGET ||
         (status == GOV_ERROR_DRIVER && current->fault->goes_on)))
      longjmp(cut_short, 1);
    check_status(status, expected, NULL, __FILE__, __LINE__);
    return false;
  }
  (void)snprintf(current->log[current->steps - 1].point, sizeof current->log->point, "%s",
                 strike.point);
  ++current->strikes;
  struck_kinds |= strike.kinds;
  check_context(strike.kinds);
  if (status == expected) {
    if (loses_device())
      longjmp(cut_short, 1);
    return false;
  }
  check_failure(status, explained_by(strike) | (excused ? 1U << excused : 0));
  require_unchanged(&scene, &before);
  retrying = true;
  return true;
}

static void check_holdings(void) {
  if (has_quarantined())
    current->device_baseline.count = 0;
  if (graph_remnants() != 0)
    current->host_baseline.count = 0;
  /* A lost device skips host functions, and so the end of their records. */
  if (loses_device() && current->host_baseline.count != 0)
    current->host_baseline.count = 1;
  require_no_more(host_holdings, &current->host_baseline);
  require_no_more(device_holdings, &current->device_baseline);
}

void run_scenario(const struct scenario *scenario, struct run *run) {
  alarm(watchdog_seconds);
  current = run;
  run->steps = 0;
  struck_kinds = 0;
  memset(&scene, 0, sizeof scene);
  scene.eager.device = test_device();
  if (running_on(FAKE))
    screen_driver();
  if (setjmp(cut_short) == 0)
    scenario->run(&scene);
  clear_scene(&scene);
  require_settled(&scene, !has_quarantined());
  gov_budget_release(scene.root);
  gov_budget_release(scene.pinned_root);
  /* The first provider to end leaves a table behind. */
  if (scenario->where & FRESH)
    cycle_a_provider();
  check_holdings();
}

struct run *make_run(void) {
  struct run *run =
      mmap(NULL, sizeof *run, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(run != MAP_FAILED);
  return run;
}

bool in_child(void (*body)(const struct scenario *, struct run *), const struct scenario *scenario,
              struct run *run) {
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    body(scenario, run);
    _exit(0);
  }
  int status = 0;
  EQUAL(waitpid(child, &status, 0), child);
  if (status == 0)
    return true;
  (void)fprintf(stderr, "The scenario `%s` %s, with \"%s\" at point %u:\n", scenario->name,
                !WIFSIGNALED(status)          ? "failed"
                : WTERMSIG(status) == SIGALRM ? "hung"
                                              : "crashed",
                run->fault ? run->fault->name : "no fault", run->nth);
  for (unsigned i = 0; i < run->steps; ++i)
    if (*run->log[i].point || i + 1 == run->steps)
      (void)fprintf(stderr, "  step %u, %.70s: %s\n", i + 1, run->log[i].call,
                    *run->log[i].point ? run->log[i].point : "the last one begun");
  return false;
}
