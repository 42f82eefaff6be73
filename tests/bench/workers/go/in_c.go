package main

/*
#cgo pkg-config: gov
#include <gov/gov.h>

static gov_provider *provider;
static gov_stream *stream;
static gov_buffer slots[64];
static uint64_t state = 1;
static gov_error error;

static uint64_t next(void) {
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return state >> 32;
}

static gov_status fill(gov_buffer *slot, uint64_t random) {
  return gov_provider_allocate(provider, 64 + random / 64 % 4033, 256, stream, 0, slot, &error);
}

static const char *begin(uint32_t kind, uint32_t ordinal) {
  const gov_provider_options options = {sizeof options, .device = {kind, ordinal}};
  if (gov_provider_create(&options, &provider, &error) ||
      gov_stream_create(provider, GOV_STREAM_NO_CAPTURE, &stream, &error))
    return error.message;
  gov_stream_native(stream);
  for (int i = 0; i < 64; ++i)
    if (fill(&slots[i], next()))
      return error.message;
  return NULL;
}

static const char *run(uint64_t pairs) {
  for (; pairs != 0; --pairs) {
    const uint64_t random = next();
    gov_buffer *slot = &slots[random % 64];
    if (gov_provider_deallocate(provider, slot, stream, &error) || fill(slot, random))
      return error.message;
  }
  return NULL;
}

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
	"time"

	"gov"
)

// What Go's pair is judged against: the same churn in C, and an empty cgo call.

func checkC(message *C.char) {
	if message != nil {
		check(errors.New(C.GoString(message)))
	}
}

func beginInC(device gov.Device) {
	checkC(C.begin(C.uint32_t(device.Kind), C.uint32_t(device.Ordinal)))
}

func runInC(pairs int) time.Duration {
	start := time.Now()
	checkC(C.run(C.uint64_t(pairs)))
	return time.Since(start)
}

func emptyCalls(calls int) time.Duration {
	start := time.Now()
	for range calls {
		C.nothing()
	}
	return time.Since(start)
}

func emptyPairs(pairs int) time.Duration {
	start := time.Now()
	for range pairs {
		C.like_deallocate(0, 0, 0, 0, 0, 0)
		C.like_allocate(0, 0, 0, 0, 0)
	}
	return time.Since(start)
}
