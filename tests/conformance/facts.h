/* Shared by the conformance tests. */
#ifndef GOV_TESTS_FACTS_H
#define GOV_TESTS_FACTS_H

#include "fixtures.h"

static inline void destroy_event(void *event) { cu()->EventDestroy(event); }

static inline CUevent make_event(void) {
  CUevent event = NULL;
  CU(EventCreate(&event, CU_EVENT_DISABLE_TIMING));
  after_test(destroy_event, event);
  return event;
}

static inline void count_call(void *counter) { ++*(atomic_int *)counter; }

#endif
