/* What tests can ask of the fake driver. They find fake_cuda_control with dlsym. */
#ifndef GOV_TESTS_FAKE_CONTROL_H
#define GOV_TESTS_FAKE_CONTROL_H

#include <stdint.h>

#define FAKE_DEVICE_BYTES (32ULL << 30)
#define FAKE_HOST_NODES 16

struct fake_settings {
  int version;                  /* 13000 unless changed */
  int has_virtual_memory;       /* 1 */
  int has_devices;              /* 1 */
  uint64_t largest_reservation; /* 64 TiB */
  int has_peer_access;     /* 1; without it, only cuMemcpyPeerAsync reaches the other GPU's pages */
  int destructor_delay_ms; /* 0; above it, a new user object's destructor runs late, on a thread */

  /* Some drivers, as on WSL2, offer pages for RDMA and then fail to make, map or open them. */
  int has_rdma;              /* 0 */
  const char *rdma_fails_in; /* null, "cuMemCreate", "cuMemMap" or "cuMemSetAccess" */
  int rdma_result;           /* 999, CUDA_ERROR_UNKNOWN */
  int rdma_spares_private;   /* 0; if set, only pages that can be exported fail */

  /* While a device has more than this in pages, cuMemSetAccess fails for any of them. */
  uint64_t resident_bytes; /* 0, which is no bound */
  int resident_result;     /* 2, CUDA_ERROR_OUT_OF_MEMORY */

  /* cuMemAddressReserve fails if all reservations together would take more than this. */
  uint64_t address_bytes; /* 0, which is no bound */
  int address_result;     /* 2, CUDA_ERROR_OUT_OF_MEMORY */

  /* The host pages that each NUMA node can hold. cuMemCreate does not know a node that has 0. */
  uint64_t node_bytes[FAKE_HOST_NODES]; /* node 0 alone, with no bound */
  int nearest_node;                     /* 0 */

  /* Some drivers cannot make, export, map or open a page that is for other processes. */
  const char *export_fails_in; /* null, or the call that gives CUDA_ERROR_NOT_SUPPORTED */
};

struct fake_usage {
  uint64_t page_bytes;
  uint64_t pinned_bytes;
  uint64_t mappings;
  uint64_t reservations;
  uint64_t reserved_bytes;
  uint64_t streams;
  uint64_t events;
  uint64_t rdma_bytes;                  /* the part of page_bytes that was made for RDMA */
  uint64_t node_bytes[FAKE_HOST_NODES]; /* host pages, by NUMA node */
};

struct fake_control {
  /* Change these only while no other thread calls the driver. */
  struct fake_settings *settings;
  /* Makes the nth next call of a function fail, once; 1 is the very next, and 0 disarms. */
  void (*fail_call)(const char *function, uint64_t nth, int result);
  /* Calls so far of one function, or of all for null. */
  uint64_t (*calls)(const char *function);
  struct fake_usage (*usage)(void);
  /* Asks `judge` before each call, which fails with any result but 0. It runs under the driver's
   * mutex, so of these it may use only lose_device. Null removes it. */
  void (*screen_calls)(int (*judge)(const char *function));
  /* As if a kernel had just faulted there. For a judge only, and with no copy behind a gate. */
  void (*lose_device)(int ordinal);
};

/* A program may define and export this. The fake calls it with 1 when a thread starts to run the
 * fake's own code, and with 0 when that returns or calls back into the program. */
void fake_cuda_runs(int runs);

#endif
