#include "fault.h"

#include <pthread.h>

/* A wait tries again until there is memory, so a lasting shortage must end some time. */
enum { longest_shortage = 64 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const struct fault *planted;
static unsigned points_left, failures;
static struct strike struck;
static const struct fake_control *control;
static _Atomic int64_t remnants;

void plant(const struct fault *fault, unsigned nth) {
  pthread_mutex_lock(&mutex);
  planted = fault;
  points_left = nth;
  failures = 0;
  struck = (struct strike){0};
  pthread_mutex_unlock(&mutex);
}

struct strike lift(void) {
  pthread_mutex_lock(&mutex);
  planted = NULL;
  const struct strike result = struck;
  pthread_mutex_unlock(&mutex);
  return result;
}

static const struct fault *fault_at(unsigned kind, const char *point, uint32_t statuses) {
  pthread_mutex_lock(&mutex);
  const struct fault *fault = planted;
  const bool fails = fault && (struck.point ? (fault->goes_on & kind) != 0
                                            : (fault->starts_at & kind) && --points_left == 0);
  if (fails) {
    struck = (struct strike){struck.point ? struck.point : point, struck.kinds | kind,
                             struck.statuses | statuses};
    if ((kind == HOST_TAKES || fault->result == CUDA_ERROR_OUT_OF_MEMORY) &&
        ++failures == longest_shortage)
      planted = NULL;
  }
  pthread_mutex_unlock(&mutex);
  return fails ? fault : NULL;
}

bool strikes(unsigned kind, const char *point, uint32_t statuses) {
  return fault_at(kind, point, statuses) != NULL;
}

static unsigned kind_of(const char *call) {
  static const struct {
    const char *part;
    unsigned kind;
  } kinds[] = {
      {"PushCurrent", DRIVER_CONTEXT},
      {"PopCurrent", DRIVER_POPS},
      {"Current", DRIVER_BESIDE},
      {"CaptureMode", DRIVER_CONTEXT},
      {"cuInit", 0}, /* its failure has a status of its own, which the provider suite tests */
      {"cuMemAlloc", DRIVER_TAKES},
      {"Destroy", DRIVER_RETURNS},
      {"Release", DRIVER_RETURNS},
      {"Free", DRIVER_RETURNS},
      {"Unmap", DRIVER_RETURNS},
      {"Unregister", DRIVER_RETURNS},
      {"Create", DRIVER_TAKES},
      {"Reserve", DRIVER_TAKES},
      {"Register", DRIVER_TAKES},
      {"cuMemMap", DRIVER_TAKES},
      {"SetAccess", DRIVER_TAKES},
      {"Instantiate", DRIVER_TAKES},
      {"Load", DRIVER_TAKES},
  };
  for (size_t i = 0; i < COUNT(kinds); ++i)
    if (strstr(call, kinds[i].part))
      return kinds[i].kind;
  return DRIVER_WORKS;
}

static int judge(const char *call) {
  const struct fault *fault = fault_at(kind_of(call), call, 0);
  if (!fault) {
    remnants += (strcmp(call, "cuGraphInstantiateWithFlags") == 0) -
                (strcmp(call, "cuGraphExecDestroy") == 0);
    return CUDA_SUCCESS;
  }
  remnants += strcmp(call, "cuGraphDestroy") == 0 || strcmp(call, "cuUserObjectRelease") == 0;
  if (fault->result == CUDA_ERROR_LAUNCH_FAILED) {
    remnants += strcmp(call, "cuStreamEndCapture") == 0;
    control->lose_device(0);
  }
  return (int)fault->result;
}

void screen_driver(void) {
  control = fake();
  control->screen_calls(judge);
}

int64_t graph_remnants(void) { return remnants; }
