package gov_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"gov"
	"gov/examples/eager_allocator/eager"
)

type event struct {
	method       string
	bytes, align uint64
}

// recorder is the example's allocator, with a log. `before` can make a call fail.
type recorder struct {
	eager.Allocator
	before func(method string) error
	mutex  sync.Mutex
	log    []event
}

func (r *recorder) note(e event) error {
	r.mutex.Lock()
	r.log = append(r.log, e)
	r.mutex.Unlock()
	if r.before == nil {
		return nil
	}
	return r.before(e.method)
}

func (r *recorder) events() []event {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return append([]event{}, r.log...)
}

func (r *recorder) Allocate(bytes, align uint64) (gov.Address, error) {
	if err := r.note(event{"allocate", bytes, align}); err != nil {
		return 0, err
	}
	return r.Allocator.Allocate(bytes, align)
}

func (r *recorder) Deallocate(address gov.Address, bytes, align uint64) error {
	return errors.Join(r.Allocator.Deallocate(address, bytes, align), r.note(event{"deallocate", bytes, align}))
}

func (r *recorder) Destroy() { _ = r.note(event{method: "destroy"}) }

func inject(t *testing.T, before func(string) error) (*gov.Provider, *recorder) {
	provider := newProvider(t, gov.Options{})
	allocator := &recorder{Allocator: eager.Allocator{On: device}, before: before}
	ok(t, provider.SetAllocator(allocator))
	return provider, allocator
}

func TestInjectionIsAuthoritativeAndPassesSizesUnchanged(t *testing.T) {
	provider, allocator := inject(t, nil)
	equal(t, provider.CommitsOnDemand(), false)
	var want []event
	for _, size := range [][2]uint64{{mib, 256}, {1000, 64}, {1000, 64}, {0, 1}} {
		data, back := pattern(int(size[0]), 3), make([]byte, size[0])
		buffer := must(provider.AllocateFromHost(background, data, size[1], nil, 0))
		ok(t, provider.CopyStream().Transfer(background,
			gov.Batch{Direction: gov.Download, Slices: []gov.SliceCopy{{Device: buffer.Address(), Host: back}}}))
		equal(t, back, data)
		ok(t, provider.Deallocate(buffer, nil))
		ok(t, provider.WaitIdle(background))
		want = append(want, event{"allocate", size[0], size[1]}, event{"deallocate", size[0], size[1]})
	}
	equal(t, must(provider.Stats()).CommittedBytes, 0)
	ok(t, provider.Close())
	equal(t, allocator.events(), append(want, event{method: "destroy"}))
}

func TestTheAllocatorsStatusAndWordsReachTheCaller(t *testing.T) {
	provider, _ := inject(t, nil)
	for _, align := range []uint64{0, 3, 512} {
		refused(t, second(provider.Allocate(64, align, nil, 0)), gov.ErrInvalidArgument, "power of two up to 256")
	}
	var answer error = &gov.Error{Status: gov.ErrDriver, NativeCode: 42, Message: "100% mine"}
	provider, _ = inject(t, func(string) error { return answer })
	var failure *gov.Error
	err := second(provider.Allocate(64, 8, nil, 0))
	refused(t, err, gov.ErrDriver, "100% mine")
	equal(t, errors.As(err, &failure) && failure.NativeCode == 42, true)

	answer = errors.New(strings.Repeat("é", 600))
	err = second(provider.Allocate(64, 8, nil, 0))
	refused(t, err, gov.ErrCallback, "ééé")
	equal(t, utf8.ValidString(err.Error()), true)
	answer = &gov.Error{Message: "no status"}
	refused(t, second(provider.Allocate(64, 8, nil, 0)), gov.ErrCallback, "no status")
}

func TestARefusedAllocatorChangesNothingAndIsNeverCalled(t *testing.T) {
	provider := newProvider(t, gov.Options{})
	expected := map[gov.DeviceKind]string{gov.CUDA: "for CUDA device 0", gov.Host: "for host device 0"}[device.Kind]
	allocator := &recorder{}
	for _, other := range []gov.Device{{Kind: device.Kind, Ordinal: 1}, {Kind: 1 - device.Kind}} {
		allocator.On = other
		refused(t, provider.SetAllocator(allocator), gov.ErrWrongDevice, expected)
	}
	refused(t, provider.SetAllocator(nil), gov.ErrInvalidArgument, "nil")
	refused(t, provider.SetAllocator((*recorder)(nil)), gov.ErrCallback, "Device panicked")

	ok(t, provider.DeallocateSync(must(provider.Allocate(64, 8, nil, 0))))
	allocator.On = device
	refused(t, provider.SetAllocator(allocator), gov.ErrAlreadyServing, "underneath memory that it has served")
	ok(t, provider.DeallocateSync(must(provider.Allocate(64, 8, nil, 0))))
	equal(t, provider.CommitsOnDemand(), true)
	ok(t, provider.Close())
	equal(t, allocator.events(), []event{})
}

func TestAPlainFreeReturnsAtOnceAndWaitsBehindBothStreams(t *testing.T) {
	provider, allocator := inject(t, nil)
	for round, stream := range []*gov.Stream{provider.ComputeStream(), provider.CopyStream()} {
		buffer := must(provider.Allocate(64, 8, nil, 0))
		open := gate(t, stream)
		ok(t, provider.Deallocate(buffer, nil))
		refused(t, provider.WaitIdle(soon(t)), context.DeadlineExceeded, "")
		stats := must(provider.Stats())
		equal(t, stats.ReleasesQueued-stats.ReleasesCompleted, 1)
		equal(t, len(allocator.events()), 2*round+1)
		open()
		ok(t, provider.WaitIdle(t.Context()))
		equal(t, len(allocator.events()), 2*round+2)
	}
}

func TestAPanicIsAnErrorAndAFailedReleaseIsQuarantined(t *testing.T) {
	panicsIn := "allocate"
	provider, _ := inject(t, func(method string) error {
		if method == panicsIn {
			panic("out of luck")
		}
		return nil
	})
	refused(t, second(provider.Allocate(64, 8, nil, 0)), gov.ErrCallback, "Allocate panicked: out of luck")

	panicsIn = "deallocate"
	heard := make(chan error, 1)
	ok(t, provider.SetFailureCallback(func(err error) { heard <- err }))
	ok(t, provider.Deallocate(must(provider.Allocate(64, 8, nil, 0)), nil))
	refused(t, <-heard, gov.ErrCallback, "Deallocate panicked: out of luck")

	ok(t, provider.SetFailureCallback(nil))
	ok(t, provider.Deallocate(must(provider.Allocate(64, 8, nil, 0)), nil))
	ok(t, provider.WaitIdle(background))
	stats := must(provider.Stats())
	equal(t, []uint64{stats.QuarantinedBytes, stats.CommittedBytes, stats.ReleasesFailed}, []uint64{128, 128, 2})
	equal(t, len(heard), 0)
}

func TestAnAllocatorOutlivesItsPendingFree(t *testing.T) {
	provider, allocator := inject(t, nil)
	buffer := must(provider.Allocate(64, 8, nil, 0))
	open := gate(t, provider.ComputeStream())
	ok(t, provider.Deallocate(buffer, nil))
	ok(t, provider.Close())
	equal(t, len(allocator.events()), 1)
	open()
	eventually(t, func() bool { return len(allocator.events()) == 3 })
	equal(t, allocator.events()[1:], []event{{"deallocate", 64, 8}, {method: "destroy"}})
}

func TestShutdownRefusesLiveBuffersAndAbandonDoesNot(t *testing.T) {
	provider, allocator := inject(t, nil)
	buffer := must(provider.Allocate(64, 8, nil, 0))
	refused(t, provider.Shutdown(background), gov.ErrBusy, "live")
	ok(t, provider.Abandon(background))
	refused(t, second(provider.Allocate(64, 8, nil, 0)), gov.ErrClosed, "closed")
	ok(t, provider.Deallocate(buffer, nil))
	equal(t, allocator.events(), []event{{"allocate", 64, 8}, {method: "destroy"}})
}
