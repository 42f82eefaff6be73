package gov

/*
#include <gov/provider.h>
#include <gov/stream.h>

extern void govGoFailure(void *provider, gov_error *failure);
*/
import "C"

import (
	"context"
	"sync"
	"unsafe"
)

// Provider serves one device's memory, from the built-in arena or from an injected [Allocator].
type Provider struct {
	handle  *C.gov_provider
	life    *lifetime
	device  Device
	compute *Stream
	copy    *Stream
	owner   *byte // tells this value's listener from that of another value for the same handle
}

// Options are for NewProvider. The zero value is CUDA device 0, with no limit.
type Options struct {
	Device     Device
	LimitBytes uint64 // on committed bytes; 0 is no limit
	Pinned     bool   // a pool of pinned host memory for the device
}

// NewProvider makes a private provider. It commits no memory yet.
func NewProvider(options Options) (*Provider, error) {
	chosen := C.gov_provider_options{
		flags:       flagIf(options.Pinned, C.GOV_PROVIDER_PINNED),
		device:      options.Device.toC(),
		limit_bytes: C.uint64_t(options.LimitBytes),
	}
	chosen.struct_size = structSize(&chosen)
	var handle *C.gov_provider
	err := call(func(e *C.gov_error) C.gov_status { return C.gov_provider_create(&chosen, &handle, e) })
	if err != nil {
		return nil, err
	}
	return adoptProvider(handle)
}

// GlobalProvider gives a new reference to a device's process-wide provider. Closing the result
// leaves the provider to its other users.
func GlobalProvider(device Device) (*Provider, error) {
	chosen := device.toC()
	var handle *C.gov_provider
	err := call(func(e *C.gov_error) C.gov_status { return C.gov_provider_global(&chosen, &handle, e) })
	if err != nil {
		return nil, err
	}
	return adoptProvider(handle)
}

// adoptProvider takes over one reference.
func adoptProvider(handle *C.gov_provider) (*Provider, error) {
	var device C.gov_device
	err := call(func(e *C.gov_error) C.gov_status { return C.gov_provider_device(handle, &device, e) })
	if err != nil {
		C.gov_provider_release(handle)
		return nil, err
	}
	owner := new(byte)
	life := newLifetime("provider", func() {
		forgetListener(handle, owner)
		C.gov_provider_release(handle)
	})
	return &Provider{
		handle:  handle,
		life:    life,
		device:  deviceFromC(device),
		compute: &Stream{handle: C.gov_provider_compute_stream(handle), life: life, builtin: true},
		copy:    &Stream{handle: C.gov_provider_copy_stream(handle), life: life, builtin: true},
		owner:   owner,
	}, nil
}

// InstallGlobal makes this the process-wide provider of its device, unless that has one.
func (p *Provider) InstallGlobal() error {
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_provider_install_global(p.handle, e)
	}, p.life)
}

// Close drops this reference, without waiting, and always gives nil. Streams from NewStream and
// ImportStream stay usable, and a Buffer can still be closed. Free each RawBuffer first.
func (p *Provider) Close() error {
	p.life.close()
	return nil
}

// Shutdown ends the provider's service for all of its users: it waits for pending frees, gives idle
// memory back and destroys an injected allocator. It gives ErrBusy while buffers are live. Close
// the provider afterwards.
func (p *Provider) Shutdown(ctx context.Context) error {
	return waitForFrees(ctx, func(timeout C.uint64_t) error { return p.shutDown(0, timeout) })
}

// Abandon is Shutdown even with buffers live, or frees still pending when ctx ends. An injected
// allocator never gets those back.
func (p *Provider) Abandon(ctx context.Context) error {
	_ = p.WaitIdle(ctx) // whatever ends the wait, the provider is to close
	return p.shutDown(C.GOV_CLOSE_ABANDON, 0)
}

func (p *Provider) shutDown(flags C.uint32_t, timeout C.uint64_t) error {
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_provider_close(p.handle, flags, timeout, e)
	}, p.life)
}

// Device gives the provider's device.
func (p *Provider) Device() Device { return p.device }

// IsPinned reports whether it is an open pool of pinned memory.
func (p *Provider) IsPinned() bool {
	return read(p.life, func() bool { return C.gov_provider_is_pinned(p.handle) != 0 })
}

// CommitsOnDemand reports whether memory comes from the arena: false after an injection or Close.
func (p *Provider) CommitsOnDemand() bool {
	return read(p.life, func() bool { return C.gov_provider_commits_on_demand(p.handle) != 0 })
}

// SetLimit changes the limit on committed bytes; 0 is no limit. Live buffers are never taken away.
func (p *Provider) SetLimit(bytes uint64) error {
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_provider_set_limit(p.handle, C.uint64_t(bytes), e)
	}, p.life)
}

// WaitIdle waits until every free made before the call has completed.
func (p *Provider) WaitIdle(ctx context.Context) error {
	return waitForFrees(ctx, func(timeout C.uint64_t) error {
		return call(func(e *C.gov_error) C.gov_status {
			return C.gov_provider_wait_idle(p.handle, timeout, e)
		}, p.life)
	})
}

// Trim gives idle pages back until at most keepBytes are committed. It never waits for frees.
func (p *Provider) Trim(keepBytes uint64) (releasedBytes uint64, err error) {
	var released C.uint64_t
	err = call(func(e *C.gov_error) C.gov_status {
		return C.gov_provider_trim(p.handle, C.uint64_t(keepBytes), &released, e)
	}, p.life)
	return uint64(released), err
}

// C never says when it is done with a failure callback, so there is no moment to delete a
// cgo.Handle. Its context is the provider's address instead, which is looked up here.
var listeners sync.Map // uintptr to *listener

type listener struct {
	owner    *byte
	callback func(error)
}

func listenerKey(handle *C.gov_provider) uintptr { return uintptr(unsafe.Pointer(handle)) }

func forgetListener(handle *C.gov_provider, owner *byte) {
	if found, ok := listeners.Load(listenerKey(handle)); ok && found.(*listener).owner == owner {
		listeners.CompareAndDelete(listenerKey(handle), found)
	}
}

// SetFailureCallback sets the function that hears of failures on the provider's own thread, such as
// a release that an injected allocator refused, until p is closed. Nil removes it.
func (p *Provider) SetFailureCallback(callback func(error)) error {
	var function C.gov_failure_callback
	if callback != nil {
		function = C.gov_failure_callback(C.govGoFailure)
	}
	return call(func(e *C.gov_error) C.gov_status {
		key, next := listenerKey(p.handle), &listener{p.owner, callback}
		before, hadOne := listeners.Swap(key, next)
		status := C.gov_provider_set_failure_callback(p.handle, function, unsafe.Pointer(p.handle), e)
		if status != C.GOV_OK && hadOne {
			listeners.CompareAndSwap(key, next, before)
		} else if status != C.GOV_OK {
			listeners.CompareAndDelete(key, next)
		}
		return status
	}, p.life)
}

//export govGoFailure
func govGoFailure(provider unsafe.Pointer, failure *C.gov_error) {
	if found, ok := listeners.Load(uintptr(provider)); ok && found.(*listener).callback != nil {
		protectAndLog("a failure callback", func() { found.(*listener).callback(errorFromC(failure)) })
	}
}
