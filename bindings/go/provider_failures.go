package gov

/*
#include <gov/provider.h>

extern void govGoFailure(void *provider, gov_error *failure);
*/
import "C"

import (
	"sync"
	"unsafe"
)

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
