package gov

/*
#include <gov/buffer.h>
#include <stdlib.h>

// The warm pair passes and returns values only. A Go pointer would have to be on the heap: these
// calls can reach an injected Go allocator, so `#cgo noescape` would be untrue for them.

// Results are two words at most, so that they come back in registers. A larger struct is written in
// words and copied in vectors, and such a load stalls until the stores have retired.

// A failure is its details on C's heap, for takeError to free. With no room there it is the status
// alone, told apart by the low bit.
__attribute__((cold, noinline, unused)) static uint64_t keep_error(const gov_error *error) {
  gov_error *kept = malloc(sizeof *kept);
  if (!kept)
    return (uint64_t)(uint32_t)error->status << 1 | 1;
  *kept = *error;
  return (uintptr_t)kept;
}

// With an id of 0, `address` is a failure.
typedef struct {
  uint64_t address, id;
} outcome;

__attribute__((always_inline)) static inline outcome
allocate(uintptr_t provider, size_t bytes, size_t align, uintptr_t stream, gov_tag tag) {
  gov_error error;
  gov_buffer out;
  if (gov_provider_allocate((gov_provider *)provider, bytes, align, (gov_stream *)stream, tag, &out,
                            &error) != GOV_OK)
    return (outcome){keep_error(&error), 0};
  return (outcome){out.address, out.id};
}

// Gives 0 or a failure.
__attribute__((always_inline)) static inline uint64_t
deallocate(uintptr_t provider, uint64_t address, uint64_t bytes, uint64_t id, uint64_t device,
           uintptr_t stream) {
  gov_error error;
  const gov_buffer buffer = {address, bytes, id, {(uint32_t)device, (uint32_t)(device >> 32)}};
  if (gov_provider_deallocate((gov_provider *)provider, &buffer, (gov_stream *)stream, &error) != GOV_OK)
    return keep_error(&error);
  return 0;
}
*/
import "C"

import (
	"runtime"
	"unsafe"
)

func takeError(failure C.uint64_t) error {
	if failure&1 != 0 {
		return &Error{Status: Status(failure >> 1)}
	}
	pointer := hostPointer(Address(failure))
	defer C.free(pointer)
	return errorFromC((*C.gov_error)(pointer))
}

// hostPointer is for memory that is not Go's.
func hostPointer(address Address) unsafe.Pointer { return unsafe.Add(nil, address) }

// Allocate gives memory for work queued on stream from now on or, with no stream, for use at once.
// Its contents are undefined. At a limit it may wait up to DefaultTimeout.
//
// It and Deallocate take no lock and make no heap allocation. In return, they must not run at the
// same time as the Close of p or of stream.
func (p *Provider) Allocate(bytes, align uint64, stream *Stream, tag Tag) (RawBuffer, error) {
	var on *C.gov_stream
	if stream != nil {
		if stream.life.isClosed() {
			return RawBuffer{}, stream.life.closedError()
		}
		on = stream.handle
	}
	if p.life.isClosed() {
		return RawBuffer{}, p.life.closedError()
	}
	out := C.allocate(C.uintptr_t(uintptr(unsafe.Pointer(p.handle))), C.size_t(bytes), C.size_t(align),
		C.uintptr_t(uintptr(unsafe.Pointer(on))), C.gov_tag(tag))
	runtime.KeepAlive(p)
	runtime.KeepAlive(stream)
	if out.id == 0 {
		return RawBuffer{}, takeError(out.address)
	}
	return RawBuffer{out.address, C.uint64_t(bytes), out.id, p.packedDevice}, nil
}

// Deallocate frees a buffer behind its allocating stream, its recorded uses and stream. With no
// stream, the provider's own two and those with GuardsFrees take its place. It never waits.
func (p *Provider) Deallocate(buffer RawBuffer, stream *Stream) error {
	var on *C.gov_stream
	if stream != nil {
		if stream.life.isClosed() {
			return stream.life.closedError()
		}
		on = stream.handle
	}
	if p.life.isClosed() {
		return p.life.closedError()
	}
	failure := C.deallocate(C.uintptr_t(uintptr(unsafe.Pointer(p.handle))), buffer.address, buffer.bytes,
		buffer.id, buffer.device, C.uintptr_t(uintptr(unsafe.Pointer(on))))
	runtime.KeepAlive(p)
	runtime.KeepAlive(stream)
	if failure != 0 {
		return takeError(failure)
	}
	return nil
}
