package gov_test

import (
	"context"
	"math"
	"testing"

	"gov"
)

func TestATypedBufferWorksWithAndWithoutAStreamOrElements(t *testing.T) {
	pool := newPool(t)
	for _, at := range []gov.Placement{newPlacement(t), {Provider: newProvider(t, gov.Options{})}} {
		for _, data := range [][]uint32{{1, 2, 0x01010101, 4}, {}} {
			zeros := make([]uint32, len(data))
			source := newBuffer(t, at, data)
			buffer := must(gov.NewZeroedBuffer[uint32](background, at, len(data)))
			equal(t, []uint64{uint64(buffer.Len()), buffer.Bytes()}, []uint64{uint64(len(data)), uint64(4 * len(data))})
			equal(t, must(buffer.ToHost(background)), zeros)
			ok(t, buffer.CopyFrom(background, source))
			ok(t, source.Zero(background))
			equal(t, must(source.ToHost(background)), zeros)
			equal(t, must(buffer.ToHost(background)), data)
			refused(t, buffer.CopyFromHost(background, append(zeros, 0)), gov.ErrInvalidArgument, "elements")

			bytes := must(gov.Recast[byte](buffer))
			refused(t, buffer.Zero(background), gov.ErrClosed, "buffer")
			ok(t, buffer.Close())
			equal(t, bytes.Stream() == at.Stream && bytes.Len() == 4*len(data), true)
			back := newPinned(t, pool, make([]byte, bytes.Len()))
			ok(t, bytes.CopyToPinned(background, back))
			ok(t, bytes.Close())
			equal(t, contents(back), gov.AsBytes(data))
		}
	}
}

func TestBadCountsRecastsAndProvidersAreRefusedBeforeAnyAllocation(t *testing.T) {
	at, pool := newPlacement(t), newPool(t)
	for _, count := range []int{-1, math.MaxInt} {
		refused(t, second(gov.NewBuffer[float64](background, at, count)), gov.ErrInvalidArgument, "overflows")
		refused(t, second(gov.NewZeroedBuffer[float64](background, at, count)), gov.ErrInvalidArgument, "overflows")
		refused(t, second(gov.NewPinnedBuffer[float64](background, pool, count)), gov.ErrInvalidArgument, "overflows")
	}
	refused(t, second(gov.NewBuffer[byte](background, pool, 1)), gov.ErrInvalidArgument, "pinned")
	refused(t, second(gov.NewPinnedBuffer[byte](background, at, 1)), gov.ErrInvalidArgument, "pinned")
	refused(t, second(gov.NewBuffer[byte](background, gov.Placement{}, 1)), gov.ErrInvalidArgument, "no provider")
	equal(t, must(at.Provider.Stats()).Allocations+must(pool.Provider.Stats()).Allocations, 0)

	odd := newBuffer(t, at, []byte{1, 2, 3})
	refused(t, second(gov.Recast[uint16](odd)), gov.ErrInvalidArgument, "whole elements")
	equal(t, must(odd.ToHost(background)), []byte{1, 2, 3})
}

func TestASourceCanChangeOnceItsUploadReturns(t *testing.T) {
	at := newPlacement(t)
	source, buffer := newPinned(t, newPool(t), pattern(4096, 1)), newBuffer(t, at, make([]byte, 4096))
	upload := func(data []byte) error {
		defer clear(data)
		refused(t, source.Close(), gov.ErrBusy, "using the buffer")
		return buffer.CopyFromHost(background, data)
	}
	waitsForGate(t, gate(t, at.Stream), func() error { return source.View(upload) })
	equal(t, must(buffer.ToHost(background)), pattern(4096, 1))
}

func TestAPinnedSourceCanBeClosedMidCopy(t *testing.T) {
	at, pool := newPlacement(t), newPool(t)
	source, buffer := newPinned(t, pool, pattern(4096, 1)), newBuffer(t, at, make([]byte, 4096))
	open := gate(t, at.Stream)
	ok(t, buffer.CopyFromPinned(background, source))
	ok(t, source.CloseOn(nil))
	newPinned(t, pool, pattern(4096, 2))
	open()
	equal(t, must(buffer.ToHost(background)), pattern(4096, 1))
}

func TestSingleCopiesTakeOffsets(t *testing.T) {
	at := newPlacement(t)
	host, buffer := newPinned(t, newPool(t), []byte("abcdef")), newBuffer(t, at, []byte("......"))
	ok(t, at.Stream.Upload(buffer.Raw(), 1, host.Address(), 2))
	ok(t, at.Stream.Copy(buffer.Raw(), 4, buffer.Raw(), 1, 2))
	ok(t, at.Stream.Fill(buffer.Raw(), 3, '-', 1))
	ok(t, at.Stream.Download(host.Address(), buffer.Raw(), 1, 5))
	ok(t, at.Stream.Synchronize(background))
	equal(t, string(contents(host)), "ab-abf")
}

func TestCloseWaitsForAStreamThatItWasNeverToldOf(t *testing.T) {
	buffer := newBuffer(t, newPlacement(t), pattern(64, 0))
	waitsForGate(t, gate(t, newPlacement(t).Stream), buffer.Close)
}

func TestCloseOnReturnsAtOnceAndOrdersItsStreamBehindTheAllocatingOne(t *testing.T) {
	at := newPlacement(t)
	freeing := newStream(t, at.Provider, 0)
	buffer, streamless := newBuffer(t, at, pattern(64, 0)), newBuffer(t, gov.Placement{Provider: at.Provider}, pattern(64, 0))
	open := gate(t, at.Stream)
	ok(t, streamless.CloseOn(at.Stream))
	ok(t, buffer.CloseOn(freeing))
	waitsForGate(t, open, func() error { return freeing.Synchronize(background) })
}

func TestAFreeWaitsBehindARecordedUse(t *testing.T) {
	at := newPlacement(t)
	user := newStream(t, at.Provider, 0)
	for _, record := range []func(*gov.Buffer[byte]) error{
		func(b *gov.Buffer[byte]) error { return b.RecordUse(user) },
		func(b *gov.Buffer[byte]) error { return at.Provider.RecordUse(b.Raw(), user) },
	} {
		buffer := newBuffer(t, at, pattern(64, 0))
		open := gate(t, user)
		ok(t, record(buffer))
		ok(t, buffer.CloseOn(at.Stream))
		refused(t, at.Provider.WaitIdle(soon(t)), context.DeadlineExceeded, "")
		open()
		ok(t, at.Provider.WaitIdle(background))
	}
}

func TestAfterAFailedCloseOnTheBufferIsStillReclaimed(t *testing.T) {
	at := newPlacement(t)
	wrong := newStream(t, at.Provider, 0)
	ok(t, wrong.Close())
	kind := gov.ErrClosed
	if device.Kind == gov.CUDA {
		host := must(gov.NewProvider(gov.Options{Device: gov.Device{Kind: gov.Host}}))
		defer host.Close()
		wrong, kind = host.ComputeStream(), gov.ErrWrongDevice
	}
	buffer := newBuffer(t, at, pattern(64, 0))
	refused(t, buffer.CloseOn(wrong), kind, "")
	equal(t, must(at.Provider.Stats()).LiveBytes, 64)
	ok(t, buffer.Close())
	equal(t, must(at.Provider.Stats()).LiveBytes, 0)
	refused(t, at.Provider.Deallocate(buffer.Raw(), nil), gov.ErrUnknownBuffer, "gov_provider_deallocate")
	equal(t, must(newBuffer(t, at, []int8{-1}).ToHost(background)), []int8{-1})
}

// A page that went too early would fault on the host, abort the fake driver, and lose a GPU.
func TestClosingUnderAQueuedCopyAndTrimmingIsClean(t *testing.T) {
	at := newPlacement(t)
	source := newBuffer(t, at, make([]byte, 4*mib))
	for range 64 {
		buffer := must(gov.NewBuffer[byte](background, at, 4*mib))
		ok(t, buffer.CopyFrom(background, source))
		ok(t, buffer.Close())
		must(at.Provider.Trim(0))
		equal(t, must(at.Provider.Stats()).CommittedBytes, 4*mib)
	}
	ok(t, at.Stream.Synchronize(background))
}
