package gov

// #include <gov/buffer.h>
// #include <gov/provider.h>
import "C"

import (
	"context"
	"unsafe"
)

// Request is for AllocateWith.
type Request struct {
	Bytes  uint64
	Align  uint64
	Stream *Stream
	Tag    Tag
	Flags  ClaimFlags
}

// toC also gives the lifetime of the stream. The claim fills in the flags and the time-out.
func (r Request) toC() (C.gov_allocation_request, *lifetime) {
	on, life := r.Stream.parts()
	asked := C.gov_allocation_request{
		bytes:  C.uint64_t(r.Bytes),
		align:  C.uint64_t(r.Align),
		stream: on,
		tag:    C.gov_tag(r.Tag),
	}
	asked.struct_size = structSize(&asked)
	return asked, life
}

// AllocateWith is Allocate with a context and flags: see [ClaimFlags].
func (p *Provider) AllocateWith(ctx context.Context, request Request) (RawBuffer, error) {
	asked, life := request.toC()
	var out C.gov_buffer
	err := claim(ctx, request.Flags, func(options *C.gov_claim_options, short *C.gov_shortfall, e *C.gov_error) C.gov_status {
		asked.flags, asked.timeout_ns = options.flags, options.timeout_ns
		return C.gov_provider_allocate_with(p.handle, &asked, &out, short, e)
	}, p.life, life)
	return bufferFromC(&out), err
}

// AllocateZeroed allocates count elements of size bytes, and zeroes them on stream. With no stream
// it waits for the provider's copy stream to do that. At a limit it waits as Allocate does.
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
// At a limit it waits as Allocate does.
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
