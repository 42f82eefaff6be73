/* Settings as one string, such as "limit=8GiB, trace=run.csv, oom_report=oom.json". The
 * process-wide providers that gov makes read theirs from the environment variable GOV_CONFIG.
 *
 *   limit       Bytes; a size such as 8GiB or 1.5 GB; a share of the memory that is free now, such
 *               as 80%; or none.
 *   trace       A file to log each allocation and free to, or none. Rows that cannot be written are
 *               dropped and counted. They are flushed by a wait, a refusal, and the process's exit.
 *   oom_report  A file to write the report of each refusal to, or none.
 *   isolate     on or off, before the first allocation. For debugging: each buffer is an allocation
 *               of its own from cuMemAlloc or malloc, so that a memory checker sees its bounds. The
 *               provider is as with an injected allocator, except that a free waits, for up to
 *               GOV_DEFAULT_TIMEOUT_NS, until the memory is released; not in a host function or
 *               during a capture.
 *   shareable   on or off, at any time. The arena's pages from then on can be exported, which
 *               gov_buffer_share needs. Turning it on releases the idle pages. Where the device
 *               cannot export, pages are made as before. The value unless_off is for a host: it is
 *               on, unless the setting has been given as off, as by the user's GOV_CONFIG.
 *               Since 1.1.
 *   largest_page  A size, or none. The arena's pages from then on are no larger, unless the
 *               device's smallest page is. A live buffer keeps every page that it touches, so small
 *               pages let more fit under a tight limit, but take longer to map. A GPU's pinned
 *               memory has one page for each growth, and ignores this. Since 1.1.
 *   spill       A size, or none. Buffers that would be refused may have that much host memory. It
 *               is the limit of gov_provider_set_spill, and has the same errors. Since 1.1.
 *   group       The group to join, or none, which makes the next three do nothing. See group.h. A
 *               provider stays in its group until it ends. Since 1.1.
 *   group_limit The group's limit on this device: a size, a share of all its memory, or none.
 *               Since 1.1.
 *   floor       What is kept for this member: a size, such a share, or none. Since 1.1.
 *   group_folder  The folder with the group's state, or none for the default. Since 1.1.
 *   name        What reports and groups call this process, or none for the program's name.
 *               Since 1.1.
 *
 * Keys and units take any letter case. Put a value with a comma in quotes. In a path, %p is the
 * process's id, %d the device's ordinal, and %% a percent sign.
 */
#ifndef GOV_SETTINGS_H
#define GOV_SETTINGS_H

#include "report.h"

GOV_BEGIN_DECLS

/* Applies all of the settings or none, and leaves the others as they are. An error names the key.
 * Errors: BUSY if another provider is writing that trace. For a change of `isolate`:
 * ALREADY_SERVING, CLOSED; UNSUPPORTED if pinned or injected. Since 1.0. */
GOV_API gov_status gov_provider_configure(gov_provider *provider, const char *settings,
                                          gov_error *error);

/* Gives every setting, in a form that gov_provider_configure takes, for gov_text_free.
 * Those added after 1.0 are there only if they have been set. Since 1.0. */
GOV_API gov_status gov_provider_settings(gov_provider *provider, char **out, gov_error *error);

GOV_END_DECLS

#endif
