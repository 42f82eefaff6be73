/* A provider that borrows handles. They are those of a second provider's streams, which works on
 * every device. The fake driver aborts if one is touched after drop_stream has destroyed it. */
#ifndef GOV_TESTS_PROVIDER_BORROWED_SCENE_H
#define GOV_TESTS_PROVIDER_BORROWED_SCENE_H

#include "pool_scene.h"

extern gov_provider *lender;

void set_borrowing_scene(uint64_t limit);
/* The result is released after the test. */
gov_stream *borrow(gov_native_stream handle, uint32_t flags);
/* Borrows a handle for one allocation, and then frees the buffer there. */
gov_buffer allocate_and_free_on(gov_native_stream handle, uint64_t bytes);

#endif
