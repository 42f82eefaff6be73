/* Which devices there are. These calls load the driver, but create no context. */
#ifndef GOV_DEVICE_H
#define GOV_DEVICE_H

#include "status.h"

/* The arena works here. Without it, a provider needs an injected allocator. */
#define GOV_CAPABILITY_VIRTUAL_MEMORY 0x1U
/* A caller can capture streams into graphs. Plans work on every device. */
#define GOV_CAPABILITY_GRAPH_CAPTURE 0x2U

typedef struct gov_device_info {
  uint32_t struct_size;
  uint32_t capabilities; /* GOV_CAPABILITY_* */
  uint64_t total_bytes;
  uint64_t granule_bytes;      /* the smallest page; 0 without virtual memory */
  uint32_t driver_version;     /* 1000 * major + 10 * minor, as in CUDA; 0 on the host */
  uint32_t compute_capability; /* 10 * major + minor; 0 on the host */
  char name[256];
} gov_device_info;

GOV_BEGIN_DECLS

/* Counts the devices of a kind, GOV_DEVICE_CUDA or GOV_DEVICE_HOST.
 * Errors: NO_DRIVER, whose message says why there is no GPU. Since 1.0. */
GOV_API gov_status gov_device_count(uint32_t kind, uint32_t *out, gov_error *error);

/* Describes a device. Errors: NO_DRIVER. Since 1.0. */
GOV_API gov_status gov_device_describe(const gov_device *device, gov_device_info *out,
                                       gov_error *error);

GOV_END_DECLS

#endif
