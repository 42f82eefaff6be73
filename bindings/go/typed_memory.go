package gov

// #include <gov/buffer.h>
// #include <gov/provider.h>
import "C"

import (
	"runtime"
	"sync/atomic"
)

// memory owns one allocation, for Buffer and PinnedBuffer.
type memory struct {
	holding
	state   atomic.Int64 // the calls under way, or one of the two below
	cleanup runtime.Cleanup
}

const (
	memoryLeaving = -1 // a free or a recast has it, and may yet fail
	memoryGone    = -2
)

// holding is an allocation with a reference to its provider, so that it outlives the Provider's Close.
type holding struct {
	provider *C.gov_provider
	raw      RawBuffer
}

func (c holding) freeOn(stream *Stream) error {
	on, life := stream.parts()
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_provider_deallocate(c.provider, c.raw.toC(), on, e)
	}, life)
}

// collect is the backstop. It must not be the waiting free, which would stall the process's other
// clean-ups and could break a graph capture at any moment.
func (c holding) collect() {
	_ = c.freeOn(nil) // it fails only if the RawBuffer was freed by hand
	C.gov_provider_release(c.provider)
}

func own(c holding) *memory {
	m := &memory{holding: c}
	m.cleanup = runtime.AddCleanup(m, holding.collect, c)
	return m
}

// newMemory keeps the provider open from the allocation until the memory has its own reference.
func newMemory(p *Provider, allocate func() (RawBuffer, error)) (*memory, error) {
	if err := p.life.enter(); err != nil {
		return nil, err
	}
	defer p.life.leave()
	raw, err := allocate()
	if err != nil {
		return nil, err
	}
	C.gov_provider_retain(p.handle)
	return own(holding{p.handle, raw}), nil
}

// use runs body while the memory cannot be freed.
func (m *memory) use(body func() error) error {
	for {
		state := m.state.Load()
		if state < 0 {
			return fail(ErrClosed, "the buffer is closed")
		}
		if m.state.CompareAndSwap(state, state+1) {
			defer m.state.Add(-1)
			return body()
		}
	}
}

// giveUp ends the ownership if `take` succeeds. It refuses and does not block while the memory is in
// use, since that use may be waiting for the caller, as it would for a host function.
func (m *memory) giveUp(take func() error) error {
	if !m.state.CompareAndSwap(0, memoryLeaving) {
		if m.state.Load() == memoryGone {
			return fail(ErrClosed, "the buffer is closed")
		}
		return fail(ErrBusy, "another call is using the buffer")
	}
	if err := take(); err != nil {
		m.state.Store(0)
		return err
	}
	m.cleanup.Stop()
	m.state.Store(memoryGone)
	return nil
}

func (m *memory) close(free func() error) error {
	err := m.giveUp(free)
	if err == nil {
		C.gov_provider_release(m.provider)
	} else if m.state.Load() == memoryGone {
		return nil
	}
	return err
}

// Close waits for all work on the device, declared or not, then frees the buffer. That breaks a graph
// capture on a stream that gov does not know; CloseOn does not. After an error the buffer is still
// open. Closing twice does nothing.
func (m *memory) Close() error {
	return m.close(func() error {
		return call(func(e *C.gov_error) C.gov_status {
			return C.gov_provider_deallocate_sync(m.provider, m.raw.toC(), e)
		})
	})
}

// CloseOn frees the buffer in stream order, as [Provider.Deallocate] does, and never waits. After an
// error the buffer is still open.
func (m *memory) CloseOn(stream *Stream) error {
	return m.close(func() error { return m.freeOn(stream) })
}

// RecordUse declares that work on stream, up to the moment of the free, may touch the buffer.
func (m *memory) RecordUse(stream *Stream) error {
	on, life := stream.parts()
	return m.use(func() error {
		return call(func(e *C.gov_error) C.gov_status {
			return C.gov_provider_record_use(m.provider, m.raw.toC(), on, e)
		}, life)
	})
}

// Raw gives the allocation, which stays the buffer's. Like Address, it does not keep the buffer from
// being collected; a later Close does.
func (m *memory) Raw() RawBuffer { return m.raw }

// Address gives the first byte.
func (m *memory) Address() Address { return m.raw.Address() }

// Bytes gives the size.
func (m *memory) Bytes() uint64 { return m.raw.Bytes() }
