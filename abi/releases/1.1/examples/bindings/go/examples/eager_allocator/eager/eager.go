// Package eager is a gov.Allocator with no cache: cuMemAlloc on a GPU, and aligned_alloc on the host.
package eager

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

// The driver is looked up at run time, so that this builds with no CUDA Toolkit. gov has loaded it,
// and makes the device's context current around each call.
static void *driver(const char *name) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name); }

static int cuda_alloc(uint64_t *out, size_t bytes) {
  return ((int (*)(uint64_t *, size_t))driver("cuMemAlloc_v2"))(out, bytes);
}

static int cuda_free(uint64_t address) { return ((int (*)(uint64_t))driver("cuMemFree_v2"))(address); }

static void host_free(uint64_t address) { free((void *)address); }
*/
import "C"

import (
	"fmt"
	"math/bits"

	"gov"
)

// Allocator serves the device On.
type Allocator struct{ On gov.Device }

// Device says where the memory is.
func (a Allocator) Device() gov.Device { return a.On }

// Allocate refuses an alignment that cuMemAlloc does not promise.
func (a Allocator) Allocate(bytes, align uint64) (gov.Address, error) {
	if bits.OnesCount64(align) != 1 || align > 256 {
		return 0, fmt.Errorf("alignment %d is not a power of two up to 256: %w", align, gov.ErrInvalidArgument)
	}
	size := C.size_t(max(bytes, 1)+255) / 256 * 256 // cuMemAlloc refuses 0
	var address C.uint64_t
	var code C.int
	if a.On.Kind == gov.CUDA {
		code = C.cuda_alloc(&address, size)
	} else {
		address = C.uint64_t(uintptr(C.aligned_alloc(256, size)))
	}
	if code != 0 || address == 0 {
		message := fmt.Sprintf("no memory for %d bytes", bytes)
		return 0, &gov.Error{Status: gov.ErrOutOfMemory, NativeCode: int32(code), Message: message}
	}
	return gov.Address(address), nil
}

// Deallocate runs on the provider's own thread.
func (a Allocator) Deallocate(address gov.Address, _, _ uint64) error {
	if a.On.Kind != gov.CUDA {
		C.host_free(C.uint64_t(address))
	} else if code := C.cuda_free(C.uint64_t(address)); code != 0 {
		return &gov.Error{Status: gov.ErrDriver, NativeCode: int32(code), Message: "cuMemFree failed"}
	}
	return nil
}
