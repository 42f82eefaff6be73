package gov

/*
#include <gov/stream.h>

extern void govGoRunOnce(uintptr_t function);
extern void govGoReplay(uintptr_t function);

static inline void run_once(void *function) { govGoRunOnce((uintptr_t)function); }

static inline void replay(void *function) { govGoReplay((uintptr_t)function); }

static inline gov_status import_stream(gov_provider *provider, gov_native_stream native,
                                       uint32_t flags, uintptr_t release, gov_stream **out,
                                       gov_error *error) {
  return gov_stream_import(provider, native, flags, release ? run_once : NULL, (void *)release, out,
                           error);
}

static inline gov_status launch_host(gov_stream *stream, uintptr_t function, gov_error *error) {
  return gov_stream_launch_host(stream, run_once, (void *)function, error);
}

static inline gov_status record_host(gov_stream *stream, uintptr_t function, gov_error *error) {
  return gov_stream_launch_host(stream, replay, (void *)function, error);
}
*/
import "C"

import (
	"errors"
	"runtime/cgo"
)

const perThreadStream NativeStream = 2 // CU_STREAM_PER_THREAD

func (p *Provider) refusePerThread(native NativeStream) error {
	if p.device.Kind == CUDA && native == perThreadStream {
		return fail(ErrInvalidArgument, "the per-thread stream cannot follow a goroutine")
	}
	return nil
}

// ImportStream wraps another runtime's stream. If it succeeds, release is called once gov is done
// with the handle. With a nil release, keep the handle alive until Close and all other calls on the
// result have returned. CUDA's per-thread stream is refused, as a goroutine has no one thread.
func (p *Provider) ImportStream(native NativeStream, flags StreamFlags, release func()) (*Stream, error) {
	if err := p.refusePerThread(native); err != nil {
		return nil, err
	}
	var owner cgo.Handle
	if release != nil {
		owner = cgo.NewHandle(func() { protectAndLog("an imported stream's release", release) })
	}
	var handle *C.gov_stream
	err := call(func(e *C.gov_error) C.gov_status {
		return C.import_stream(p.handle, C.gov_native_stream(native), C.uint32_t(flags),
			C.uintptr_t(owner), &handle, e)
	}, p.life)
	if err == nil {
		return adoptStream(handle), nil
	}
	if release != nil {
		owner.Delete()
	}
	return nil, err
}

// LaunchHost queues a function, which holds up the stream until it returns. It may free and close,
// but calls that need the device give ErrWouldDeadlock. A panic in it is ErrCallback from the next
// Synchronize or Close. In a capture it is refused, since a graph could outlive the function, except
// on the Stream of a [Capture].
func (s *Stream) LaunchHost(function func()) error {
	if function == nil {
		return fail(ErrInvalidArgument, "the host function is nil")
	}
	if s.graph != nil {
		return call(func(e *C.gov_error) C.gov_status {
			return C.record_host(s.handle, C.uintptr_t(s.graph.keep(function)), e)
		}, s.life)
	}
	if _, err := s.Mark(); errors.Is(err, ErrCapturing) {
		return fail(ErrCapturing, "a Go host function cannot be captured, except on the stream that a Model is given")
	}
	once := cgo.NewHandle(func() { s.panicked.CompareAndSwap(nil, protect("a host function", function)) })
	err := call(func(e *C.gov_error) C.gov_status {
		return C.launch_host(s.handle, C.uintptr_t(once), e)
	}, s.life)
	if err != nil {
		once.Delete()
	}
	return err
}

//export govGoRunOnce
func govGoRunOnce(function C.uintptr_t) {
	defer cgo.Handle(function).Delete()
	cgo.Handle(function).Value().(func())()
}

//export govGoReplay
func govGoReplay(function C.uintptr_t) { cgo.Handle(function).Value().(func())() }
