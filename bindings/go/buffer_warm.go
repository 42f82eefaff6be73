package gov

/*
#include <gov/buffer.h>
#include <stdlib.h>

// The warm pair passes and returns values only. A Go pointer would have to be on the heap: these
// calls can reach an injected Go allocator, so `#cgo noescape` would be untrue for them.

// The details move to C's heap, for takeError to free. With no room there, the status stands alone.
static inline uintptr_t keep_error(const gov_error *error) {
  gov_error *kept = malloc(sizeof *kept);
  if (kept)
    *kept = *error;
  return (uintptr_t)kept;
}

// An id of 0 is a failure, with the status in `bytes` and the details in `address`.
typedef struct {
  uint64_t address, bytes, id, device;
} outcome;

static inline outcome allocate(uintptr_t provider, size_t bytes, size_t align, uintptr_t stream,
                               gov_tag tag) {
  gov_error error;
  gov_buffer out;
  const gov_status status = gov_provider_allocate((gov_provider *)provider, bytes, align,
                                                  (gov_stream *)stream, tag, &out, &error);
  if (__builtin_expect(status != GOV_OK, 0))
    return (outcome){keep_error(&error), (uint32_t)status, 0, 0};
  return (outcome){out.address, out.bytes, out.id,
                   out.device.kind | (uint64_t)out.device.ordinal << 32};
}

typedef struct {
  uintptr_t details;
  gov_status status;
} result;

static inline result deallocate(uintptr_t provider, uint64_t address, uint64_t bytes, uint64_t id,
                                uint64_t device, uintptr_t stream) {
  gov_error error;
  const gov_buffer buffer = {address, bytes, id, {(uint32_t)device, (uint32_t)(device >> 32)}};
  const gov_status status =
      gov_provider_deallocate((gov_provider *)provider, &buffer, (gov_stream *)stream, &error);
  return (result){status == GOV_OK ? 0 : keep_error(&error), status};
}
*/
import "C"

import (
	"runtime"
	"unsafe"
)

func takeError(status C.gov_status, details C.uintptr_t) error {
	if details == 0 {
		return &Error{Status: Status(status)}
	}
	pointer := hostPointer(Address(details))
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
	on, life := stream.parts()
	if p.life.isClosed() {
		return RawBuffer{}, p.life.closedError()
	}
	if life != nil && life.isClosed() {
		return RawBuffer{}, life.closedError()
	}
	out := C.allocate(C.uintptr_t(uintptr(unsafe.Pointer(p.handle))), C.size_t(bytes), C.size_t(align),
		C.uintptr_t(uintptr(unsafe.Pointer(on))), C.gov_tag(tag))
	runtime.KeepAlive(p)
	runtime.KeepAlive(life)
	if out.id == 0 {
		return RawBuffer{}, takeError(C.gov_status(out.bytes), C.uintptr_t(out.address))
	}
	return RawBuffer(out), nil
}

// Deallocate frees a buffer behind its allocating stream, its recorded uses and stream. With no
// stream, the provider's own two and those with GuardsFrees take its place. It never waits.
func (p *Provider) Deallocate(buffer RawBuffer, stream *Stream) error {
	on, life := stream.parts()
	if p.life.isClosed() {
		return p.life.closedError()
	}
	if life != nil && life.isClosed() {
		return life.closedError()
	}
	out := C.deallocate(C.uintptr_t(uintptr(unsafe.Pointer(p.handle))), buffer.address, buffer.bytes,
		buffer.id, buffer.device, C.uintptr_t(uintptr(unsafe.Pointer(on))))
	runtime.KeepAlive(p)
	runtime.KeepAlive(life)
	if out.status != C.GOV_OK {
		return takeError(out.status, out.details)
	}
	return nil
}
