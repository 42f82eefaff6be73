/* One fault, planted at the n-th point that gov passes from now on, on any of its threads. */
#ifndef GOV_TESTS_FAULT_H
#define GOV_TESTS_FAULT_H

#include "driver.h"

/* The kinds of point. */
enum {
  HOST_TAKES = 1,   /* memory, a mapping, a thread or a descriptor */
  HOST_RETURNS = 2, /* a page of the host device, or pinned memory */
  DRIVER_TAKES = 4, /* the calls that can be out of memory */
  DRIVER_WORKS = 8,
  DRIVER_RETURNS = 16,
  DRIVER_CONTEXT = 32, /* the thread's context and capture mode */
  DRIVER_BESIDE = 64,  /* the look before a push of the context, and the stand-in for a pop */
  DRIVER_POPS = 128,
  DRIVER_ANY =
      DRIVER_TAKES | DRIVER_WORKS | DRIVER_RETURNS | DRIVER_CONTEXT | DRIVER_BESIDE | DRIVER_POPS
};

struct fault {
  const char *name;
  unsigned starts_at; /* the kinds of point that are counted */
  unsigned goes_on;   /* those that fail from then on; none for a fault that strikes once */
  CUresult result;    /* of a driver call; CUDA_ERROR_LAUNCH_FAILED also loses the device */
};

struct strike {
  const char *point; /* the first that failed, or null */
  unsigned kinds;    /* of all that failed */
  uint32_t statuses; /* a bit for each that they can explain */
};

#define STATUS(name) (1U << GOV_ERROR_##name)

void plant(const struct fault *fault, unsigned nth);
struct strike lift(void);

/* For each point to call. True if it is to fail. */
bool strikes(unsigned kind, const char *point, uint32_t statuses);

/* Makes the fake driver's calls points. */
void screen_driver(void);
/* Graphs that gov has not destroyed, or that the driver would not let it. */
int64_t graph_remnants(void);

/* What gov has of the host's, as host.c counts it. */
extern _Atomic int64_t live_blocks, live_threads, mapped_bytes;

#endif
