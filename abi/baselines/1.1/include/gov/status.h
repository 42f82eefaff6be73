/* How calls fail. The numbers are fixed; later versions may add more. */
#ifndef GOV_STATUS_H
#define GOV_STATUS_H

#include "types.h"

typedef int32_t gov_status;

#define GOV_OK 0
#define GOV_ERROR_INVALID_ARGUMENT 1
#define GOV_ERROR_OVER_BUDGET 2          /* a limit refused the memory */
#define GOV_ERROR_OUT_OF_MEMORY 3        /* the device refused the memory */
#define GOV_ERROR_OUT_OF_HOST_MEMORY 4   /* no memory or thread for gov's own bookkeeping */
#define GOV_ERROR_OUT_OF_ADDRESS_SPACE 5 /* no range of addresses is large enough */
#define GOV_ERROR_WRONG_DEVICE 6
#define GOV_ERROR_ALREADY_SERVING 7 /* too late to replace an allocator or a provider */
#define GOV_ERROR_UNKNOWN_BUFFER 8  /* freed already, altered, or another provider's */
#define GOV_ERROR_TIMEOUT 9
#define GOV_ERROR_NO_DRIVER 10 /* no usable NVIDIA driver, or it finds no GPU */
#define GOV_ERROR_DRIVER 11    /* a driver call failed; native_code has its number */
#define GOV_ERROR_UNSUPPORTED 12
#define GOV_ERROR_DEVICE_LOST 13 /* the context has faulted, for the rest of the process */
#define GOV_ERROR_FORKED 14      /* this is a forked child of the process that used gov */
#define GOV_ERROR_CALLBACK 15    /* a callback broke its contract */
#define GOV_ERROR_INTERNAL 16
#define GOV_ERROR_CLOSED 17         /* the provider is closed, or the process is exiting */
#define GOV_ERROR_BUSY 18           /* something is still in use */
#define GOV_ERROR_WOULD_DEADLOCK 19 /* not allowed from the callback that this thread is in */
#define GOV_ERROR_CAPTURING 20      /* not possible while a graph is being captured */
#define GOV_ERROR_ASLEEP 21         /* the provider has given its memory back until it is woken */
#define GOV_ERROR_NOT_READY 22      /* a poll of wait.h is still waiting. Since 1.1. */

/* The details of a failure. The caller owns it. */
typedef struct gov_error {
  gov_status status;
  int32_t native_code; /* the CUresult or errno behind it, or 0 */
  char message[504];   /* ends with a null byte; the wording may change between versions */
} gov_error;

GOV_BEGIN_DECLS

/* The constant's name, such as "GOV_ERROR_TIMEOUT", or "GOV_ERROR_UNKNOWN" for any other number.
 * The string is static. Since 1.0. */
GOV_API const char *gov_status_name(gov_status status);

GOV_END_DECLS

#endif
