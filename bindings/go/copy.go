package gov

// #include <gov/copy.h>
import "C"

// These calls queue work and return, so host memory is an Address and never a slice. Each checks its
// buffers, and records their use on the stream.

// Upload queues a copy from host memory that is not Go's, such as a pinned buffer's. That must stay
// unchanged until the stream has run the copy.
func (s *Stream) Upload(to RawBuffer, toOffset uint64, from Address, bytes uint64) error {
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_stream_upload(s.handle, to.toC(), C.uint64_t(toOffset), hostPointer(from), C.uint64_t(bytes), e)
	}, s.life)
}

// Download queues a copy to host memory that is not Go's.
func (s *Stream) Download(to Address, from RawBuffer, fromOffset, bytes uint64) error {
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_stream_download(s.handle, hostPointer(to), from.toC(), C.uint64_t(fromOffset), C.uint64_t(bytes), e)
	}, s.life)
}

// Copy queues a copy between two buffers. The ranges must not overlap.
func (s *Stream) Copy(to RawBuffer, toOffset uint64, from RawBuffer, fromOffset, bytes uint64) error {
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_stream_copy(s.handle, to.toC(), C.uint64_t(toOffset), from.toC(), C.uint64_t(fromOffset),
			C.uint64_t(bytes), e)
	}, s.life)
}

// Fill queues setting each byte of a range to value.
func (s *Stream) Fill(to RawBuffer, toOffset uint64, value byte, bytes uint64) error {
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_stream_fill(s.handle, to.toC(), C.uint64_t(toOffset), C.uint8_t(value), C.uint64_t(bytes), e)
	}, s.life)
}

// CopyBetweenDevices queues a copy between two GPUs, with or without peer access. Unlike the others
// it records no use, so keep both ranges allocated until the stream has run it.
func (s *Stream) CopyBetweenDevices(to Address, toDevice Device, from Address, fromDevice Device, bytes uint64) error {
	target, source := toDevice.toC(), fromDevice.toC()
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_copy_between_devices(s.handle, C.gov_address(to), &target, C.gov_address(from), &source,
			C.uint64_t(bytes), e)
	}, s.life)
}
