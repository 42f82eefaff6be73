/* Short ways to make what the governor's tests need. Each is released after the test. */
#ifndef GOV_TESTS_GOVERNOR_SCENE_H
#define GOV_TESTS_GOVERNOR_SCENE_H

#include "fixtures.h"
#include "readers.h"

#define PAGE (2 * MiB)
#define SAME(actual, expected)                                                                     \
  (strcmp(actual, expected) == 0 ? (void)0                                                         \
                                 : failed(__FILE__, __LINE__, "%s is %s", #actual, actual))

gov_budget *make_budget(const char *name, gov_budget *parent, uint64_t limit, uint64_t floor);
gov_provider *make_provider_under(gov_budget *budget);
gov_budget_stats budget_stats(const gov_budget *budget);
uint64_t used(const gov_budget *budget);

gov_lease *take_lease(gov_budget *budget, uint64_t bytes);
/* Takes one and returns it at once. */
gov_status try_lease(gov_budget *budget, uint64_t bytes, uint32_t flags);
gov_reclaimer *add_reclaimer(gov_budget *budget, const char *name, int32_t priority,
                             gov_reclaim_function function, void *context);

gov_region *make_region(gov_provider *provider, gov_region_options options);
void drop_region(gov_region *region);
gov_region_info region_info(gov_region *region);
/* Gives its buffer. */
gov_buffer resize(gov_region *region, uint64_t bytes, gov_stream *stream);

/* Freed after the test if it is still live. */
gov_buffer hold(gov_provider *provider, uint64_t bytes, gov_stream *stream, const char *tag);
void fill(gov_stream *stream, gov_buffer buffer, uint64_t offset, uint64_t bytes, uint8_t value);
uint8_t byte_at(gov_stream *stream, gov_buffer buffer, uint64_t offset);

/* In an empty folder, which is removed after the test. */
const char *scratch_path(const char *name);
const char *read_text(const char *path);
void configure(gov_provider *provider, const char *key, const char *value);

/* The driver's figure. */
uint64_t device_free_bytes(void);

#endif
