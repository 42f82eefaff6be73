/* The one-thread churn in C, which the Go and Rust workers time in turns with their own.
   Each function gives null, or an error's message. */
#ifndef GOV_BENCH_CHURN_H
#define GOV_BENCH_CHURN_H

#include <gov/gov.h>

struct churn {
  gov_provider *provider;
  gov_stream *stream;
  uint64_t random;
  gov_buffer slots[64];
  gov_error error;
};

extern struct churn churn_in_c;

const char *churn_begin(uint32_t device_kind, uint32_t device_ordinal);
const char *churn_run(uint64_t pairs);

#endif
