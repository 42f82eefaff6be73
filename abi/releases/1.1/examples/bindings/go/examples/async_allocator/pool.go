package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

enum { OUT_OF_MEMORY = 2, RELEASE_THRESHOLD = 4, RESERVED_BYTES = 5 }; // as in cuda.h

// The driver is looked up at run time, so that this builds with no CUDA Toolkit. gov has loaded it,
// and makes the device's context current around each call.
static int (*alloc)(uint64_t *, size_t), (*release)(uint64_t);
static int (*alloc_async)(uint64_t *, size_t, uint64_t), (*free_async)(uint64_t, uint64_t);
static int (*get_attribute)(void *, int, uint64_t *), (*trim_to)(void *, size_t);
static void *pool;

static int open_pool(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  alloc = dlsym(driver, "cuMemAlloc_v2");
  release = dlsym(driver, "cuMemFree_v2");
  alloc_async = dlsym(driver, "cuMemAllocAsync");
  free_async = dlsym(driver, "cuMemFreeAsync");
  get_attribute = dlsym(driver, "cuMemPoolGetAttribute");
  trim_to = dlsym(driver, "cuMemPoolTrimTo");
  int (*default_pool)(void **, int) = dlsym(driver, "cuDeviceGetDefaultMemPool");
  int (*set_attribute)(void *, int, uint64_t *) = dlsym(driver, "cuMemPoolSetAttribute");
  uint64_t never = UINT64_MAX;
  const int result = default_pool(&pool, 0);
  return result ? result : set_attribute(pool, RELEASE_THRESHOLD, &never);
}

static int cuda_alloc(uint64_t *out, size_t bytes) { return alloc(out, bytes); }
static int cuda_free(uint64_t address) { return release(address); }
static int cuda_alloc_async(uint64_t *out, size_t bytes, uint64_t stream) {
  return alloc_async(out, bytes, stream);
}
static int cuda_free_async(uint64_t address, uint64_t stream) { return free_async(address, stream); }

static int cuda_trim(size_t keep, uint64_t *before, uint64_t *after) {
  int result = get_attribute(pool, RESERVED_BYTES, before);
  result = result ? result : trim_to(pool, keep);
  return result ? result : get_attribute(pool, RESERVED_BYTES, after);
}
*/
import "C"

import (
	"fmt"
	"math/bits"

	"gov"
)

// driverPool is cuMemAllocAsync, from the default pool of CUDA device 0.
type driverPool struct{}

// SetAllocator finds these at run time, so a wrong signature would otherwise go unnoticed.
var (
	_ gov.StreamOrderedAllocator = driverPool{}
	_ gov.IdleTrimmer            = driverPool{}
)

// openPool needs a provider, which starts the driver. From then on the pool keeps its idle memory
// until it is trimmed.
func openPool() (driverPool, error) { return driverPool{}, check(C.open_pool()) }

func check(code C.int) error {
	if code == 0 {
		return nil
	}
	status := gov.ErrDriver
	if code == C.OUT_OF_MEMORY {
		status = gov.ErrOutOfMemory
	}
	return &gov.Error{Status: status, NativeCode: int32(code), Message: fmt.Sprint("the driver gave error ", code)}
}

// allocate makes one of the two calls. The driver aligns to 256, and has no allocation of 0 bytes.
func allocate(bytes, align uint64, call func(*C.uint64_t, C.size_t) C.int) (gov.Address, error) {
	if bits.OnesCount64(align) != 1 || align > 256 {
		return 0, fmt.Errorf("alignment %d is not a power of two up to 256: %w", align, gov.ErrInvalidArgument)
	}
	var address C.uint64_t
	err := check(call(&address, C.size_t(max(bytes, 1))))
	return gov.Address(address), err
}

func (driverPool) Device() gov.Device { return gov.Device{Kind: gov.CUDA} }

func (driverPool) AllocateOnStream(bytes, align uint64, stream gov.NativeStream) (gov.Address, error) {
	return allocate(bytes, align, func(out *C.uint64_t, size C.size_t) C.int {
		return C.cuda_alloc_async(out, size, C.uint64_t(stream))
	})
}

func (driverPool) DeallocateOnStream(address gov.Address, _, _ uint64, stream gov.NativeStream) error {
	return check(C.cuda_free_async(C.uint64_t(address), C.uint64_t(stream)))
}

// Allocate and Deallocate serve where no one stream will do. The driver lets either kind of free take
// either kind of memory, as gov requires.
func (driverPool) Allocate(bytes, align uint64) (gov.Address, error) {
	return allocate(bytes, align, func(out *C.uint64_t, size C.size_t) C.int { return C.cuda_alloc(out, size) })
}

func (driverPool) Deallocate(address gov.Address, _, _ uint64) error {
	return check(C.cuda_free(C.uint64_t(address)))
}

func (driverPool) TrimIdle(keepBytes uint64) (uint64, error) {
	var before, after C.uint64_t
	err := check(C.cuda_trim(C.size_t(keepBytes), &before, &after))
	return uint64(before - min(before, after)), err
}
