package main

/*
#cgo pkg-config: gov
#include "churn.h"

static void nothing(void) {}

// As empty, but with the arguments and results of the package's two calls.
typedef uint64_t word;
typedef struct { word a, b; } two;
static two like_allocate(word a, word b, word c, word d, uint32_t e) { return (two){0}; }
static word like_deallocate(word a, word b, word c, word d, word e, word f) { return 0; }
*/
import "C"

import (
	"errors"

	"gov"
)

// What Go's pair is set against: the same churn in C and through bare cgo, and empty cgo calls.

func checkC(message *C.char) {
	if message != nil {
		check(errors.New(C.GoString(message)))
	}
}

func beginInC(device gov.Device) {
	checkC(C.churn_begin(C.uint32_t(device.Kind), C.uint32_t(device.Ordinal)))
}

func runInC(pairs int) { checkC(C.churn_run(C.uint64_t(pairs))) }

// runBare calls the two C functions with no binding, on C's provider and in C's memory.
func runBare(pairs int) {
	c := &C.churn_in_c
	for range pairs {
		random := next((*uint64)(&c.random))
		slot := &c.slots[random%slotCount]
		if C.gov_provider_deallocate(c.provider, slot, c.stream, &c.error) != C.GOV_OK ||
			C.gov_provider_allocate(c.provider, C.size_t(bytesFor(random)), alignment, c.stream, 0,
				slot, &c.error) != C.GOV_OK {
			checkC(&c.error.message[0])
		}
	}
}

func emptyPairs(pairs int) {
	for range pairs {
		C.nothing()
		C.nothing()
	}
}

func shapedPairs(pairs int) {
	for range pairs {
		C.like_deallocate(0, 0, 0, 0, 0, 0)
		C.like_allocate(0, 0, 0, 0, 0)
	}
}
