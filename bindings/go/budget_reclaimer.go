package gov

/*
#include <gov/budget.h>

extern uint64_t govGoReclaim(uintptr_t, uint64_t);

static inline uint64_t on_reclaim(void *function, uint64_t wanted) {
  return govGoReclaim((uintptr_t)function, wanted);
}

static inline gov_status add_reclaimer(gov_budget *budget, const char *name, int32_t priority,
                                       uintptr_t function, gov_reclaimer **out, gov_error *error) {
  return gov_reclaimer_add(budget, name, priority, on_reclaim, (void *)function, out, error);
}
*/
import "C"

import (
	"runtime/cgo"
	"sync"
)

// ReclaimFunc is asked to give up wantedBytes, and says how many it gave. A panic gave nothing.
//
// It runs on the claiming goroutine, and on several at once. Free with CloseOn or Deallocate: a
// buffer's Close waits for the whole device. A claim that it makes on that goroutine calls no reclaimer.
type ReclaimFunc func(wantedBytes uint64) (givenBytes uint64)

// Reclaimer is a function that offers memory. It is asked until it is closed, even if it is forgotten.
type Reclaimer struct {
	closing  sync.Mutex
	handle   *C.gov_reclaimer // nil once closed
	function cgo.Handle
}

// AddReclaimer offers memory that is charged to b. The function is asked when b or a budget above it
// refuses, or the device does: the highest priority first, and of equals the oldest.
func (b *Budget) AddReclaimer(name string, priority int32, reclaim ReclaimFunc) (*Reclaimer, error) {
	if reclaim == nil {
		return nil, fail(ErrInvalidArgument, "the reclaimer's function is nil")
	}
	function := cgo.NewHandle(reclaim)
	var handle *C.gov_reclaimer
	err := callWithName(name, func(name *C.char, e *C.gov_error) C.gov_status {
		return C.add_reclaimer(b.handle, name, C.int32_t(priority), C.uintptr_t(function), &handle, e)
	}, b.life)
	if err != nil {
		function.Delete()
		return nil, err
	}
	return &Reclaimer{handle: handle, function: function}, nil
}

// Close waits for the function's running calls, and ends it. It gives ErrWouldDeadlock from that
// function or a host function, and ErrBusy during another Close. Closing twice does nothing.
func (r *Reclaimer) Close() error {
	// The other Close may be waiting for the very call that this one is made from.
	if !r.closing.TryLock() {
		return fail(ErrBusy, "another call is closing the reclaimer")
	}
	defer r.closing.Unlock()
	if r.handle == nil {
		return nil
	}
	err := call(func(e *C.gov_error) C.gov_status { return C.gov_reclaimer_remove(r.handle, e) })
	if err == nil {
		r.handle = nil
		r.function.Delete()
	}
	return err
}

//export govGoReclaim
func govGoReclaim(function C.uintptr_t, wanted C.uint64_t) (given C.uint64_t) {
	protectAndLog("a reclaimer", func() {
		given = C.uint64_t(cgo.Handle(function).Value().(ReclaimFunc)(uint64(wanted)))
	})
	return given
}
