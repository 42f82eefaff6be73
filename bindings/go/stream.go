package gov

/*
#include <gov/stream.h>

extern void govGoRunOnce(uintptr_t function);

static inline void run_once(void *function) { govGoRunOnce((uintptr_t)function); }

static inline gov_status import_stream(gov_provider *provider, gov_native_stream native,
                                       uint32_t flags, uintptr_t release, gov_stream **out,
                                       gov_error *error) {
  return gov_stream_import(provider, native, flags, release ? run_once : NULL, (void *)release, out,
                           error);
}

static inline gov_status launch_host(gov_stream *stream, uintptr_t function, gov_error *error) {
  return gov_stream_launch_host(stream, run_once, (void *)function, error);
}
*/
import "C"

import (
	"context"
	"errors"
	"runtime/cgo"
	"sync/atomic"
)

// Stream is a queue of work that runs in order.
type Stream struct {
	handle   *C.gov_stream
	life     *lifetime // the provider's, if builtin
	builtin  bool
	panicked atomic.Pointer[Error] // the first host function's that has not been reported
}

// StreamFlags are combined with |.
type StreamFlags uint32

// The flags of a stream.
const (
	NoCapture   StreamFlags = C.GOV_STREAM_NO_CAPTURE   // never captured into a graph, so faster
	GuardsFrees StreamFlags = C.GOV_STREAM_GUARDS_FREES // frees with no stream wait behind it too
)

// NativeStream is a CUstream or cudaStream_t as a number.
type NativeStream uint64

const perThreadStream NativeStream = 2 // CU_STREAM_PER_THREAD

// Completion is a point in one stream's work, with nothing to release. 0 is complete.
type Completion uint64

func adoptStream(handle *C.gov_stream) *Stream {
	return &Stream{handle: handle, life: newLifetime("stream", func() { C.gov_stream_release(handle) })}
}

// parts gives nil for both where there is no stream.
func (s *Stream) parts() (*C.gov_stream, *lifetime) {
	if s == nil {
		return nil, nil
	}
	return s.handle, s.life
}

// NewStream makes a non-blocking stream.
func (p *Provider) NewStream(flags StreamFlags) (*Stream, error) {
	var handle *C.gov_stream
	err := call(func(e *C.gov_error) C.gov_status {
		return C.gov_stream_create(p.handle, C.uint32_t(flags), &handle, e)
	}, p.life)
	if err != nil {
		return nil, err
	}
	return adoptStream(handle), nil
}

// ImportStream wraps another runtime's stream. If it succeeds, release is called once gov is done
// with the handle. With a nil release, keep the handle alive until Close and all other calls on the
// result have returned. CUDA's per-thread stream is refused, as a goroutine has no one thread.
func (p *Provider) ImportStream(native NativeStream, flags StreamFlags, release func()) (*Stream, error) {
	if p.device.Kind == CUDA && native == perThreadStream {
		return nil, fail(ErrInvalidArgument, "the per-thread stream cannot follow a goroutine")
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

// ComputeStream gives one of the provider's own two streams, which close when it does.
func (p *Provider) ComputeStream() *Stream { return p.compute }

// CopyStream gives the other.
func (p *Provider) CopyStream() *Stream { return p.copy }

// Clone gives another reference to the same stream, to be closed separately.
func (s *Stream) Clone() (*Stream, error) {
	if err := s.life.enter(); err != nil {
		return nil, err
	}
	defer s.life.leave()
	C.gov_stream_retain(s.handle)
	return adoptStream(s.handle), nil
}

// Native gives the handle for another runtime, good until Close.
func (s *Stream) Native() (NativeStream, error) {
	// An error and not 0, which is CUDA's legacy stream.
	if err := s.life.enter(); err != nil {
		return 0, err
	}
	defer s.life.leave()
	return NativeStream(C.gov_stream_native(s.handle)), nil
}

// Join orders later work on s behind the work queued so far on another stream.
func (s *Stream) Join(behind *Stream) error {
	other, otherLife := behind.parts()
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_stream_join(s.handle, other, e)
	}, s.life, otherLife)
}

// LaunchHost queues a function, which holds up the stream until it returns. It may free and close,
// but calls that need the device give ErrWouldDeadlock. A panic in it is ErrCallback from the next
// Synchronize or Close. It is refused in a capture, since a graph could outlive the function.
func (s *Stream) LaunchHost(function func()) error {
	if function == nil {
		return fail(ErrInvalidArgument, "the host function is nil")
	}
	if _, err := s.Mark(); errors.Is(err, ErrCapturing) {
		return fail(ErrCapturing, "a Go host function cannot be captured into a graph")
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

// Synchronize waits for the work queued so far.
func (s *Stream) Synchronize(ctx context.Context) error {
	var err error
	if ctx.Done() != nil {
		err = s.catchUp(ctx)
	} else {
		err = call(func(e *C.gov_error) C.gov_status { return C.gov_stream_synchronize(s.handle, e) }, s.life)
	}
	if err != nil {
		return err
	}
	if failure := s.panicked.Swap(nil); failure != nil {
		return failure
	}
	return nil
}

// catchUp comes before a C call that blocks behind the stream, so that ctx bounds that part of the
// wait. It does nothing for no stream, or for a context that cannot end.
func (s *Stream) catchUp(ctx context.Context) error {
	if s == nil || ctx.Done() == nil {
		return nil
	}
	completion, err := s.Mark()
	if err != nil {
		return err
	}
	return s.Wait(ctx, completion)
}

// Mark gives the completion of the work queued so far.
func (s *Stream) Mark() (Completion, error) {
	var completion C.gov_completion
	err := call(func(e *C.gov_error) C.gov_status { return C.gov_stream_mark(s.handle, &completion, e) }, s.life)
	return Completion(completion), err
}

// Query reports whether the stream has reached one of its completions.
func (s *Stream) Query(completion Completion) (bool, error) {
	var done C.int32_t
	err := call(func(e *C.gov_error) C.gov_status {
		return C.gov_stream_query(s.handle, C.gov_completion(completion), &done, e)
	}, s.life)
	return done != 0, err
}

// Wait waits for one of the stream's completions, and not for later work.
func (s *Stream) Wait(ctx context.Context, completion Completion) error {
	return wait(ctx, func(timeout C.uint64_t) error {
		return call(func(e *C.gov_error) C.gov_status {
			return C.gov_stream_wait(s.handle, C.gov_completion(completion), timeout, e)
		}, s.life)
	})
}

// Close waits for the stream's work, then releases it even if the wait failed. Only ErrCapturing
// leaves it open. Closing twice does nothing.
func (s *Stream) Close() error {
	if s.life.isClosed() {
		return nil
	}
	err := s.Synchronize(context.Background())
	if !errors.Is(err, ErrCapturing) {
		s.Release()
	}
	return err
}

// Release is Close without the wait: queued work still runs. A provider's own streams stay open.
func (s *Stream) Release() {
	if !s.builtin {
		s.life.close()
	}
}
