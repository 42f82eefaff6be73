package gov

// #include <gov/types.h>
import "C"

import "fmt"

// Address is a CUdeviceptr on a CUDA device, and a host pointer on the host device or in pinned
// memory. Never make one from Go's own memory.
type Address uint64

// DeviceKind tells a GPU from the host.
type DeviceKind uint32

// The kinds of device.
const (
	CUDA DeviceKind = C.GOV_DEVICE_CUDA
	Host DeviceKind = C.GOV_DEVICE_HOST // ordinary memory, with a thread for each stream
)

// Device names a device. The zero value is CUDA device 0.
type Device struct {
	Kind    DeviceKind
	Ordinal uint32
}

func (d Device) String() string {
	switch d.Kind {
	case CUDA:
		return fmt.Sprintf("cuda:%d", d.Ordinal)
	case Host:
		return fmt.Sprintf("host:%d", d.Ordinal)
	}
	return fmt.Sprintf("kind %d:%d", d.Kind, d.Ordinal)
}

func (d Device) toC() C.gov_device {
	return C.gov_device{kind: C.uint32_t(d.Kind), ordinal: C.uint32_t(d.Ordinal)}
}

func deviceFromC(d C.gov_device) Device { return Device{DeviceKind(d.kind), uint32(d.ordinal)} }

// RawBuffer is one allocation, as a plain value. Nothing frees it but you.
type RawBuffer struct {
	// Four words, which is the most that Go keeps in registers.
	address C.gov_address
	bytes   C.uint64_t
	id      C.uint64_t
	device  C.uint64_t // the kind in the low half, and the ordinal in the high one
}

// Address gives the first byte.
func (b RawBuffer) Address() Address { return Address(b.address) }

// Bytes gives the size that was asked for.
func (b RawBuffer) Bytes() uint64 { return uint64(b.bytes) }

// ID is never given out twice in a process. It is 0 for the zero RawBuffer alone.
func (b RawBuffer) ID() uint64 { return uint64(b.id) }

// Device gives the provider's device.
func (b RawBuffer) Device() Device { return Device{DeviceKind(b.device), uint32(b.device >> 32)} }

func (b RawBuffer) toC() *C.gov_buffer {
	return &C.gov_buffer{address: b.address, bytes: b.bytes, id: b.id, device: b.Device().toC()}
}

func packDevice(d C.gov_device) C.uint64_t { return C.uint64_t(d.kind) | C.uint64_t(d.ordinal)<<32 }

func bufferFromC(b *C.gov_buffer) RawBuffer {
	return RawBuffer{b.address, b.bytes, b.id, packDevice(b.device)}
}
