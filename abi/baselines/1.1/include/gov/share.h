/* Sharing a buffer with another process of the same user, on the same machine.
 *
 * The exporter turns on the setting `shareable`, allocates as usual, and sends a buffer's ticket in
 * any way that it likes. The importer opens the ticket, which maps the same memory. The processes
 * order their work themselves, and the exporter keeps the buffer live for as long as it is used.
 *
 * Memory is shared in whole pages. So the importer can also read and write the buffer's neighbours
 * on those pages, and whatever lies there later. To expose nothing else, export a region.
 */
#ifndef GOV_SHARE_H
#define GOV_SHARE_H

#include "status.h"

/* Plain bytes, which own nothing and can be copied and sent in any way. Their number is fixed, and
 * their meaning is private to gov. Since 1.1. */
typedef struct gov_ticket {
  uint8_t bytes[128];
} gov_ticket;

/* Another process's buffer, mapped into this one. It has one owner, and keeps its provider alive.
 * Since 1.1. */
typedef struct gov_shared gov_shared;

GOV_BEGIN_DECLS

/* Gives the ticket of a live buffer, which is the same each time. It is good until the buffer is
 * freed, its provider is closed, or this process ends. Until the free, the buffer's pages stay on
 * the device during a sleep. The first call starts a thread, which answers importers on an abstract
 * Unix socket for the rest of the process.
 * Errors: UNKNOWN_BUFFER, CLOSED, ASLEEP; UNSUPPORTED for a region, for injected or isolated
 * memory, and for a buffer on a page that is not exportable. Since 1.1. */
GOV_API gov_status gov_buffer_share(gov_provider *provider, const gov_buffer *buffer,
                                    gov_ticket *out, gov_error *error);

/* Maps the buffer of a ticket for reading and writing, in any process, the exporter included. The
 * memory is charged to no budget and counted as no live bytes. The caller releases `*out`.
 *
 * Buffers on the same pages share one mapping. For an address in it, gov_buffer_find gives the
 * whole mapping as a gov_buffer, for copies and gov_provider_record_use. If the exporter frees the
 * buffer or ends, the mapping stays good, but after a free its bytes may be another buffer's.
 *
 * It waits for the exporter's thread, for a limited time: at present ten seconds an answer.
 * Errors: UNKNOWN_BUFFER if the ticket is no longer good; TIMEOUT if the exporter is stopped;
 * WRONG_DEVICE for another kind of memory; UNSUPPORTED for a ticket of another format or user;
 * OUT_OF_MEMORY, and those of gov_region_create. Since 1.1. */
GOV_API gov_status gov_shared_open(gov_provider *provider, const gov_ticket *ticket,
                                   gov_shared **out, gov_error *error);

/* The address of the buffer's first byte in this process; 0 for null. Since 1.1. */
GOV_API gov_address gov_shared_address(const gov_shared *shared);

/* Releases it, and never waits for the device or the exporter. Null is ignored. After the last
 * release of a mapping, its pages go once the work so far has ended on the provider's streams that
 * guard frees, and on each stream with a recorded use. Since 1.1. */
GOV_API void gov_shared_release(gov_shared *shared);

GOV_END_DECLS

#endif
