/* Short ways to share a buffer and to open its ticket. */
#ifndef GOV_TESTS_GOVERNOR_TICKETS_H
#define GOV_TESTS_GOVERNOR_TICKETS_H

#include "scene.h"

gov_provider *make_shareable(uint64_t limit);
gov_ticket ticket_of(gov_provider *provider, gov_buffer buffer);
/* Released after the test, unless dropped before. */
gov_shared *open_ticket(gov_provider *provider, gov_ticket ticket);
void drop_shared(gov_shared *shared);

/* The whole mapping that it lies in. */
gov_buffer mapping_of(const gov_shared *shared);
uint8_t shared_byte(gov_stream *stream, const gov_shared *shared, uint64_t offset);
/* Waits until the bytes are written. */
void fill_shared(gov_stream *stream, const gov_shared *shared, uint64_t bytes, uint8_t value);

/* Lowers the limit on descriptors for the rest of the process. */
void limit_descriptors(unsigned most);

#endif
