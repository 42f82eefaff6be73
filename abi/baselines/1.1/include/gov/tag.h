/* Tags: process-wide names that buffers are counted under. */
#ifndef GOV_TAG_H
#define GOV_TAG_H

#include "status.h"

/* Tags are numbers below this. One that was never interned counts like any other, with no name. */
#define GOV_MAX_TAGS 4096U
/* The longest name, in bytes. */
#define GOV_MAX_TAG_NAME 255U

GOV_BEGIN_DECLS

/* Gives the tag of a name, the same one for the life of the process. The name is copied, and must
 * not be empty. Errors: UNSUPPORTED when all tags are taken. Since 1.0. */
GOV_API gov_status gov_tag_intern(const char *name, gov_tag *out, gov_error *error);

/* A tag's name, good for the life of the process, or null if it has none. Since 1.0. */
GOV_API const char *gov_tag_name(gov_tag tag);

GOV_END_DECLS

#endif
