/* Short ways to say common things with the public ABI. Each fails the test if its call fails. */
#ifndef GOV_TESTS_FIXTURES_H
#define GOV_TESTS_FIXTURES_H

#include "gate.h"

/* Handles from these are released after the test, unless dropped before. */
gov_provider *make_provider(uint64_t limit);
gov_provider *make_provider_on(gov_device device, uint64_t limit);
gov_provider *make_provider_with(gov_provider_options options);
gov_provider *make_pinned(uint64_t limit);
gov_stream *make_stream(gov_provider *provider, uint32_t flags);
gov_stream *import_stream(gov_provider *provider, CUstream stream);
void drop_provider(gov_provider *provider);
void drop_stream(gov_stream *stream);

gov_buffer allocate(gov_provider *provider, uint64_t bytes, gov_stream *stream);
gov_buffer allocate_filled(gov_provider *provider, uint64_t bytes, gov_stream *stream,
                           uint8_t value);
/* With a time-out of 0. */
gov_status try_allocate(gov_provider *provider, uint64_t bytes, gov_stream *stream,
                        gov_buffer *out);
void deallocate(gov_provider *provider, gov_buffer buffer, gov_stream *stream);
/* If it is still live then. */
gov_buffer free_after_test(gov_buffer buffer);

void synchronize(gov_stream *stream);
void wait_idle(gov_provider *provider);
uint64_t trim(gov_provider *provider);
gov_stats stats(gov_provider *provider);

/* Whether both ends of a buffer are `value`, once the stream's work has run. */
bool holds(gov_stream *stream, gov_buffer buffer, uint8_t value);
bool overlap(gov_buffer a, gov_buffer b);

/* A body for run_threads: takes and frees 256 MiB on a stream of its own. */
void use_a_stream_and_leave(unsigned index, void *provider);

/* 4 KiB of host memory that a copy behind a gate can use without blocking. Get it before gating. */
uint8_t *pinned_scratch(void);

#endif
