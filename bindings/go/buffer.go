package gov

// #include <gov/buffer.h>
// #include <gov/provider.h>
import "C"

import (
	"context"
	"errors"
	"time"
	"unsafe"
)

// DefaultTimeout is how long an allocation waits at a limit for pending frees.
const DefaultTimeout time.Duration = C.GOV_DEFAULT_TIMEOUT_NS

// Request is for AllocateWith.
type Request struct {
	Bytes     uint64
	Align     uint64
	Stream    *Stream
	Tag       Tag
	NoReclaim bool // at a limit, take only what is idle
}

// Shortfall is a refusal, in numbers.
type Shortfall struct {
	RequestedBytes uint64
	MissingBytes   uint64 // how much more room the request needed
	CommittedBytes uint64
	LimitBytes     uint64
	PendingBytes   uint64
}

// AllocateWith is Allocate with ctx's deadline, if it has one, in place of DefaultTimeout. A wait
// that has begun is not cut short by cancellation. A refusal is an [*Error] with a Shortfall.
func (p *Provider) AllocateWith(ctx context.Context, request Request) (RawBuffer, error) {
	if err := ctx.Err(); err != nil {
		return RawBuffer{}, err
	}
	on, life := request.Stream.parts()
	asked := C.gov_allocation_request{
		flags:      flagIf(request.NoReclaim, C.GOV_ALLOCATE_NO_RECLAIM),
		bytes:      C.uint64_t(request.Bytes),
		align:      C.uint64_t(request.Align),
		stream:     on,
		timeout_ns: timeLeft(ctx, C.GOV_DEFAULT_TIMEOUT_NS),
		tag:        C.gov_tag(request.Tag),
	}
	var out C.gov_buffer
	var short C.gov_shortfall
	asked.struct_size, short.struct_size = structSize(&asked), structSize(&short)
	err := call(func(e *C.gov_error) C.gov_status {
		return C.gov_provider_allocate_with(p.handle, &asked, &out, &short, e)
	}, p.life, life)
	if errors.Is(err, ErrOverBudget) || errors.Is(err, ErrOutOfMemory) {
		err.(*Error).Shortfall = &Shortfall{uint64(short.requested_bytes), uint64(short.missing_bytes),
			uint64(short.committed_bytes), uint64(short.limit_bytes), uint64(short.pending_bytes)}
		if timeLeft(ctx, C.GOV_FOREVER) == 0 {
			err = errors.Join(err, context.DeadlineExceeded)
		}
	}
	return bufferFromC(&out), err
}

// AllocateZeroed allocates count elements of size bytes, and zeroes them on stream. With no stream
// it waits for the provider's copy stream to do that.
func (p *Provider) AllocateZeroed(ctx context.Context, count, size, align uint64, stream *Stream, tag Tag) (RawBuffer, error) {
	if stream == nil && count != 0 && size != 0 && !p.IsPinned() {
		if err := p.copy.catchUp(ctx); err != nil {
			return RawBuffer{}, err
		}
	}
	on, life := stream.parts()
	var out C.gov_buffer
	err := call(func(e *C.gov_error) C.gov_status {
		return C.gov_provider_allocate_zeroed(p.handle, C.size_t(count), C.size_t(size), C.size_t(align),
			on, C.gov_tag(tag), &out, e)
	}, p.life, life)
	return bufferFromC(&out), err
}

// AllocateFromHost allocates a copy of data. It waits for stream, or for the provider's copy stream.
func (p *Provider) AllocateFromHost(ctx context.Context, data []byte, align uint64, stream *Stream, tag Tag) (RawBuffer, error) {
	if len(data) != 0 && !p.IsPinned() {
		if err := p.streamOrCopy(stream).catchUp(ctx); err != nil {
			return RawBuffer{}, err
		}
	}
	// As &source[0], cgo checks the bytes alone and not the object around them.
	source := data
	if len(source) == 0 {
		source = []byte{0}
	}
	on, life := stream.parts()
	var out C.gov_buffer
	err := call(func(e *C.gov_error) C.gov_status {
		return C.gov_provider_allocate_from_host(p.handle, unsafe.Pointer(&source[0]),
			C.size_t(len(data)), 1, C.size_t(align), on, C.gov_tag(tag), &out, e)
	}, p.life, life)
	return bufferFromC(&out), err
}

func (p *Provider) streamOrCopy(stream *Stream) *Stream {
	if stream == nil {
		return p.copy
	}
	return stream
}

// RecordUse declares that work on stream, up to the moment of the free, may touch the buffer. It
// orders nothing: see [Stream.Join].
func (p *Provider) RecordUse(buffer RawBuffer, stream *Stream) error {
	on, life := stream.parts()
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_provider_record_use(p.handle, buffer.toC(), on, e)
	}, p.life, life)
}

// DeallocateSync is the waiting free: it waits for all work on the device, declared or not. That
// cannot be cancelled, and breaks a graph capture on a stream that gov does not know.
func (p *Provider) DeallocateSync(buffer RawBuffer) error {
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_provider_deallocate_sync(p.handle, buffer.toC(), e)
	}, p.life)
}

// FindBuffer finds the live buffer that holds an address, among all providers.
func FindBuffer(address Address) (RawBuffer, error) {
	var out C.gov_buffer
	err := call(func(e *C.gov_error) C.gov_status { return C.gov_buffer_find(C.gov_address(address), &out, nil, e) })
	return bufferFromC(&out), err
}

// FindProvider gives a new reference to the provider of the live buffer that holds an address. That
// buffer must stay live during the call.
func FindProvider(address Address) (*Provider, error) {
	var out C.gov_buffer
	var handle *C.gov_provider
	err := call(func(e *C.gov_error) C.gov_status { return C.gov_buffer_find(C.gov_address(address), &out, &handle, e) })
	if err != nil {
		return nil, err
	}
	C.gov_provider_retain(handle)
	return adoptProvider(handle)
}
