/* Queues probes and gates on any of the three devices. */
#ifndef GOV_TESTS_WORK_H
#define GOV_TESTS_WORK_H

#include "driver.h"
#include "probe.h"

enum { SHARED_WORDS = 512 };

/* The device's granule, and the size of every page that is made under a small limit. */
#define PAGE (2 * MiB)
/* A time-out that only a wait in vain uses up, however busy the machine is. */
#define PATIENCE_NS (10000 * MS)

/* Call it first: it waits for the device. Gives words that both the host and the work can reach,
 * and leaves the device's context current on this thread. */
unsigned long long *prepare_work(void);

static inline uint64_t read_word(const unsigned long long *word) {
  return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

/* gov is not told what it touches. */
void queue_probe(gov_stream *stream, struct probe probe);

/* Holds a stream until the shared word reaches `ticket`. Unlike gate.h's, many can be shut at once.
 * On a GPU it may open early, so rely on it for no more than delay. */
void queue_gate(gov_stream *stream, const unsigned long long *word, uint64_t ticket);
void raise_gate(unsigned long long *word, uint64_t ticket);

/* The number in an environment variable. */
uint64_t setting(const char *name, uint64_t otherwise);

#endif
