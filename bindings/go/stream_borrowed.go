package gov

// #include <gov/stream.h>
import "C"

// BorrowStream gives the provider's stream for a handle that may be destroyed at any time. The
// handle must be alive now, and for the allocation or other work that follows. Borrow again before
// each of those. Frees and Close never touch it, so Close does not wait. With [Lasting] the handle
// is imported for good instead. The per-thread stream is refused, as by [Provider.ImportStream].
func (p *Provider) BorrowStream(native NativeStream, flags StreamFlags) (*Stream, error) {
	if err := p.refusePerThread(native); err != nil {
		return nil, err
	}
	var handle *C.gov_stream
	err := call(func(e *C.gov_error) C.gov_status {
		return C.gov_stream_borrow(p.handle, C.gov_native_stream(native), C.uint32_t(flags), &handle, e)
	}, p.life)
	if err != nil {
		return nil, err
	}
	stream := adoptStream(handle)
	stream.borrowed = true
	return stream, nil
}

// BeginCapture announces a capture on any stream. Until the matching EndCapture, gov looks for
// captures on streams that have [AnnouncesCaptures], and never waits for the whole device.
func (p *Provider) BeginCapture() error {
	return call(func(e *C.gov_error) C.gov_status { return C.gov_provider_begin_capture(p.handle, e) }, p.life)
}

// EndCapture ends one announcement, after its capture has ended or failed.
func (p *Provider) EndCapture() error {
	return call(func(e *C.gov_error) C.gov_status { return C.gov_provider_end_capture(p.handle, e) }, p.life)
}
