/* The stress tests' one piece of work: it checks a pattern in a range and writes another. This is
 * compiled for the GPU, for the fake driver and for the host device. */
#ifndef GOV_TESTS_PROBE_H
#define GOV_TESTS_PROBE_H

/* A probe visits the range's first and last words, and those between at each multiple of `stride`.
 * Strides are powers of two below a page's size, so two ranges over the same memory meet in the
 * same words whatever their addresses. */
struct probe {
  unsigned long long address, bytes, stride;
  unsigned expected, written;   /* patterns; 0 is none */
  unsigned long long *fault;    /* gets the address of a word that is not as expected */
  unsigned long long *progress; /* if not null, gets `number` at the end; for one thread alone */
  unsigned long long number;
};

#ifdef __CUDA_ARCH__
#define PROBE_FUNCTION static __device__ inline
#define PROBE_PUBLISH(to, value)                                                                   \
  (__threadfence_system(), *(volatile unsigned long long *)(to) = (value), __threadfence_system())
#else
#define PROBE_FUNCTION static inline
#define PROBE_PUBLISH(to, value) __atomic_store_n(to, value, __ATOMIC_RELEASE)
#endif

PROBE_FUNCTION void probe_word(const struct probe *probe, unsigned long long address) {
  unsigned *word = (unsigned *)address;
  const unsigned place = (unsigned)(address - probe->address) * 2654435761U;
  if (probe->expected != 0 && *word != (probe->expected ^ place))
    PROBE_PUBLISH(probe->fault, address);
  if (probe->written != 0)
    *word = probe->written ^ place;
}

PROBE_FUNCTION void probe_run(const struct probe *probe, unsigned thread, unsigned threads) {
  if (probe->bytes >= 4) {
    const unsigned long long first = probe->address, last = first + (probe->bytes & ~3ULL) - 4;
    if (thread == 0)
      probe_word(probe, first);
    if (thread == 0 && last != first)
      probe_word(probe, last);
    for (unsigned long long at = (first | (probe->stride - 1)) + 1 + thread * probe->stride;
         at < last; at += threads * probe->stride)
      probe_word(probe, at);
  }
  if (probe->progress)
    PROBE_PUBLISH(probe->progress, probe->number);
}

#endif
