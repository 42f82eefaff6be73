package gov_test

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"gov"
	"gov/internal/driver"
)

func hostBytes(address gov.Address, length int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), length)
}

func writeRaw(to gov.Address, from []byte) {
	if device.Kind == gov.CUDA {
		driver.Write(uint64(to), from)
	} else {
		copy(hostBytes(to, len(from)), from)
	}
}

func readRaw(to []byte, from gov.Address) {
	if device.Kind == gov.CUDA {
		driver.Read(to, uint64(from))
	} else {
		copy(to, hostBytes(from, len(to)))
	}
}

func TestRacingGoroutinesShareOneGlobalProvider(t *testing.T) {
	const goroutines, each = 16, 16
	var tags [4]gov.Tag
	for i, name := range []string{"weights", "activations", "cache", "scratch"} {
		tags[i] = must(gov.InternTag(name))
	}
	live := make([]gov.RawBuffer, goroutines*each)
	size := func(slot int) int { return 64 + slot*977%4033 }
	together(goroutines, func(index int) {
		provider := must(gov.GlobalProvider(device))
		defer provider.Close()
		for slot := index * each; slot < (index+1)*each; slot++ {
			live[slot] = must(provider.Allocate(uint64(size(slot)), 64, nil, tags[index%4]))
			writeRaw(live[slot].Address(), pattern(size(slot), slot))
		}
	})
	provider := must(gov.GlobalProvider(device))
	defer provider.Close()
	for _, tag := range tags {
		equal(t, must(provider.TagStats(tag)).LiveBuffers, goroutines*each/4)
	}
	sorted := slices.SortedFunc(slices.Values(live), func(a, b gov.RawBuffer) int { return cmp.Compare(a.Address(), b.Address()) })
	for i, buffer := range sorted[1:] {
		equal(t, sorted[i].Address()+gov.Address(sorted[i].Bytes()) <= buffer.Address(), true)
	}
	together(goroutines, func(index int) {
		for slot := index * each; slot < (index+1)*each; slot++ {
			back := make([]byte, live[slot].Bytes())
			readRaw(back, live[slot].Address())
			equal(t, back, pattern(size(slot), slot))
			equal(t, live[slot].Device(), device)
			ok(t, provider.Deallocate(live[slot], nil))
		}
	})
	equal(t, must(provider.Stats()).LiveBytes, 0)
	refused(t, newProvider(t, gov.Options{}).InstallGlobal(), gov.ErrAlreadyServing, "")
}

func TestGoroutinesChangeThreadAndEachErrorMatchesItsCall(t *testing.T) {
	const goroutines, rounds = 64, 8
	provider := newProvider(t, gov.Options{})
	streams := []*gov.Stream{nil, newStream(t, provider, 0), newStream(t, provider, gov.NoCapture), provider.ComputeStream()}
	together(goroutines, func(index int) {
		at := gov.Placement{Provider: provider, Stream: streams[index%len(streams)]}
		for round := range rounds {
			data := pattern(1000+index, round)
			buffer := must(gov.NewBuffer[byte](background, at, len(data)))
			runtime.Gosched()
			ok(t, buffer.CopyFromHost(background, data))
			badTag := gov.Tag(gov.MaxTags + index)
			warm := second(provider.Allocate(64, 64, at.Stream, badTag))
			general := provider.CopyStream().Fill(buffer.Raw(), 1, 0, buffer.Bytes())
			runtime.Gosched()
			refused(t, warm, gov.ErrInvalidArgument, fmt.Sprintf("gov_provider_allocate: tag %d ", badTag))
			refused(t, general, gov.ErrInvalidArgument, fmt.Sprintf("gov_stream_fill: %d bytes", len(data)))
			equal(t, must(buffer.ToHost(background)), data)
			if round%2 == 0 {
				ok(t, buffer.CloseOn(at.Stream))
			} else if round == index%rounds {
				runtime.GC()
			}
		}
	})
	eventually(t, func() bool { return must(provider.Stats()).Frees == goroutines*rounds })
	equal(t, must(provider.Stats()).LiveBytes, 0)
}

func TestTheBackstopNeverWaitsForTheDevice(t *testing.T) {
	at := newPlacement(t)
	buffer := must(gov.NewBuffer[byte](background, at, mib))
	gate(t, at.Stream)
	runtime.KeepAlive(buffer)
	eventually(t, func() bool { return must(at.Provider.Stats()).LiveBytes == 0 })
	equal(t, must(at.Provider.Stats()).PendingBytes, mib)
}

func TestForgottenProvidersAndStreamsAreReleased(t *testing.T) {
	allocator := &recorder{}
	allocator.On = device
	func() {
		provider := must(gov.NewProvider(gov.Options{Device: device}))
		ok(t, provider.SetAllocator(allocator))
		must(gov.NewBuffer[byte](background, gov.Placement{Provider: provider, Stream: must(provider.NewStream(0))}, 8))
	}()
	eventually(t, func() bool { return len(allocator.events()) == 3 })
	equal(t, allocator.events()[1:], []event{{"deallocate", 8, 256}, {method: "destroy"}})
}

func TestCloseDuringACallReleasesAfterIt(t *testing.T) {
	var inside, resume sync.WaitGroup
	var destroyed atomic.Bool
	inside.Add(1)
	resume.Add(1)
	provider, _ := inject(t, func(method string) error {
		if method == "destroy" {
			destroyed.Store(true)
			return nil
		}
		inside.Done()
		resume.Wait()
		return gov.ErrUnsupported
	})
	done := make(chan error)
	go func() { done <- second(provider.AllocateWith(background, gov.Request{Bytes: 8, Align: 8})) }()
	inside.Wait()
	ok(t, provider.Close())
	equal(t, destroyed.Load(), false)
	resume.Done()
	refused(t, <-done, gov.ErrUnsupported, "")
	eventually(t, destroyed.Load)
}
