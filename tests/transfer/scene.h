/* What most transfer tests start from. */
#ifndef GOV_TESTS_TRANSFER_SCENE_H
#define GOV_TESTS_TRANSFER_SCENE_H

#include "fixtures.h"

extern gov_provider *provider;
extern gov_provider *pinned;
extern gov_stream *stream;

void set_scene(void);

/* These are freed after the test. The first is zeroed, and the second holds a pattern. */
gov_buffer on_device(uint64_t bytes);
gov_buffer on_host(uint64_t bytes, uint32_t seed);
uint8_t *pageable(uint64_t bytes, uint32_t seed);

uint8_t *bytes_of(gov_buffer buffer);
void write_pattern(uint8_t *to, uint64_t bytes, uint32_t seed);
/* Whether a device buffer starts with these bytes, read with a single copy. */
bool device_has(gov_buffer buffer, const void *expected, uint64_t bytes);

gov_batch batch_of(uint32_t direction, const gov_range_copy *ranges, uint64_t count);
gov_status transfer_one(uint32_t direction, gov_address to, gov_address from, uint64_t bytes);

#endif
