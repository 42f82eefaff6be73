/* Replaces malloc, to count the calls of every thread. A program that uses it exports its symbols.
 */
#ifndef GOV_TESTS_COUNTED_H
#define GOV_TESTS_COUNTED_H

#include <stdint.h>
#include <stdlib.h>

extern _Atomic uint64_t host_allocations;

#endif
