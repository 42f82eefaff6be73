package gov

import (
	"runtime"
	"sync/atomic"
)

// lifetime owns one reference to a C handle. It drops that once it is closed and no call is using
// it, or else when it is collected.
type lifetime struct {
	state   atomic.Uint64 // closedBit, plus oneCall for each call under way
	name    string
	release func()
	cleanup runtime.Cleanup
}

const (
	closedBit = 1
	oneCall   = 2
)

// `release` must not wait for the device, nor refer to whatever holds the result.
func newLifetime(name string, release func()) *lifetime {
	l := &lifetime{name: name, release: release}
	l.cleanup = runtime.AddCleanup(l, func(release func()) { release() }, release)
	return l
}

func (l *lifetime) isClosed() bool { return l.state.Load()&closedBit != 0 }

// Out of line, to keep its frame out of the warm pair.
//
//go:noinline
func (l *lifetime) closedError() error { return fail(ErrClosed, "the %s is closed", l.name) }

func (l *lifetime) enter() error {
	for {
		state := l.state.Load()
		if state&closedBit != 0 {
			return l.closedError()
		}
		if l.state.CompareAndSwap(state, state+oneCall) {
			return nil
		}
	}
}

func (l *lifetime) leave() {
	if l.state.Add(^uint64(oneCall-1)) == closedBit {
		l.cleanup.Stop()
		l.release()
		runtime.KeepAlive(l)
	}
}

func (l *lifetime) close() {
	if l.enter() == nil {
		l.state.Or(closedBit)
		l.leave()
	}
}

// with keeps the handle open around C functions that cannot fail.
func (l *lifetime) with(body func()) error {
	if err := l.enter(); err != nil {
		return err
	}
	defer l.leave()
	body()
	return nil
}

// read gives the zero value once the handle is closed.
func read[T any](l *lifetime, get func() T) (value T) {
	_ = l.with(func() { value = get() })
	return value
}
