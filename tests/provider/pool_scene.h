/* Short ways to use a pool. Each fails the test if its call fails. */
#ifndef GOV_TESTS_PROVIDER_POOL_SCENE_H
#define GOV_TESTS_PROVIDER_POOL_SCENE_H

#include "capture_scene.h"

/* Like set_scene, but for any device. Its streams cannot be captured. */
void set_plain_scene(uint64_t limit);

/* A pool of `provider`, which is released after the test unless it is dropped before. */
gov_pool *make_pool(void);
void drop_pool(gov_pool *pool);

gov_buffer from_pool(gov_pool *pool, uint64_t bytes, gov_stream *stream);
gov_status from_pool_at(gov_pool *pool, gov_address address, uint64_t bytes, gov_stream *stream,
                        gov_buffer *out);

#endif
