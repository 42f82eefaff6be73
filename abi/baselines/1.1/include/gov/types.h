/* The handles and value types that the other headers share. gov.h has the rules for all calls. */
#ifndef GOV_TYPES_H
#define GOV_TYPES_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define GOV_API __attribute__((visibility("default")))
#else
#define GOV_API
#endif

#ifdef __cplusplus
#define GOV_BEGIN_DECLS extern "C" {
#define GOV_END_DECLS }
#else
#define GOV_BEGIN_DECLS
#define GOV_END_DECLS
#endif

/* A time-out with no end. */
#define GOV_FOREVER 0xffffffffffffffffULL

/* A CUdeviceptr on a CUDA device, and a host pointer on the host device. */
typedef uint64_t gov_address;

/* What a buffer is counted under; see tag.h. 0 is untagged. */
typedef uint32_t gov_tag;

/* These are reference counted, and a child keeps its parent alive: release them in any order. */
typedef struct gov_provider gov_provider;
typedef struct gov_stream gov_stream;
typedef struct gov_budget gov_budget;

#define GOV_DEVICE_CUDA 0U
/* Ordinary memory, with a thread for each stream. It needs no driver, and its ordinal is 0. */
#define GOV_DEVICE_HOST 1U

typedef struct gov_device {
  uint32_t kind;
  uint32_t ordinal;
} gov_device;

/* One allocation. Copy it freely, and pass it back unchanged. */
typedef struct gov_buffer {
  gov_address address;
  uint64_t bytes; /* as asked for */
  uint64_t id;    /* never 0, and never given out twice in a process */
  gov_device device;
} gov_buffer;

#endif
