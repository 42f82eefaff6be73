/* The version of the ABI. A later minor version only adds to an earlier one. */
#ifndef GOV_VERSION_H
#define GOV_VERSION_H

#include "types.h"

#define GOV_ABI_MAJOR 1U
#define GOV_ABI_MINOR 1U
#define GOV_ABI_VERSION (GOV_ABI_MAJOR << 16U | GOV_ABI_MINOR)

GOV_BEGIN_DECLS

/* The loaded library's major << 16 | minor. It serves a program that was built against the same
 * major version and the same or an earlier minor one. Since 1.0. */
GOV_API uint32_t gov_abi_version(void);

GOV_END_DECLS

#endif
