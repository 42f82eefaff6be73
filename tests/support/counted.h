/* Replaces malloc, to count the calls of every thread. The fake driver's own are left out, since it
 * allocates for all its work. A program that uses this exports its symbols. */
#ifndef GOV_TESTS_COUNTED_H
#define GOV_TESTS_COUNTED_H

#include <stdint.h>
#include <stdlib.h>

extern _Atomic uint64_t host_allocations;

#endif
