// Package gov binds gov, a GPU memory governor, which it finds through pkg-config.
//
// There are two levels. [Buffer] and [PinnedBuffer] are typed, and own their memory. [RawBuffer] is
// a plain value, which [Provider.Allocate] and [Provider.Deallocate] serve with no heap allocation.
// The C headers are the reference for stream order and for each call's errors.
//
// These rules hold throughout:
//
//   - Close what you make, in any order. The garbage collector frees what you forget, late, and
//     behind only the streams that gov knows of. It leaves a [Reclaimer] in place.
//   - Any goroutine can make any call, with no runtime.LockOSThread.
//   - A failure is an [*Error]. Compare it with a [Status] through errors.Is.
//   - A wait that its context ends gives the context's error. A wait at a limit heeds only the
//     deadline: see [ClaimFlags].
//   - C keeps no Go memory: a call that takes a slice is done with it when it returns.
//   - A nil *Stream means "no stream", where a call takes one as an argument.
package gov

// Each file binds the C header that its name starts with. Besides those, call.go and lifetime.go hold
// what the others share, and typed*.go has the buffers that own their memory.

// #cgo pkg-config: gov
import "C"
