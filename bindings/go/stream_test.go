package gov_test

import (
	"sync/atomic"
	"testing"

	"gov"
	"gov/internal/driver"
)

func TestClosingAStreamWaitsForItsWorkAndReleasingDoesNot(t *testing.T) {
	at := newPlacement(t)
	clone := must(at.Stream.Clone())
	open := gate(t, at.Stream)
	clone.Release()
	refused(t, second(clone.Mark()), gov.ErrClosed, "stream")
	waitsForGate(t, open, at.Stream.Close)
}

func TestAJoinedStreamWaitsForTheOther(t *testing.T) {
	at := newPlacement(t)
	follower := newStream(t, at.Provider, 0)
	open := gate(t, at.Stream)
	ok(t, follower.Join(at.Stream))
	refused(t, follower.Join(nil), gov.ErrInvalidArgument, "behind")
	waitsForGate(t, open, func() error { return follower.Synchronize(background) })
}

func TestAHostFunctionCanFreeButNotWaitAndItsPanicIsAnError(t *testing.T) {
	at := newPlacement(t)
	buffer := newBuffer(t, at, pattern(64, 0))
	ok(t, at.Stream.LaunchHost(func() {
		refused(t, at.Stream.Synchronize(background), gov.ErrWouldDeadlock, "")
		refused(t, at.Provider.WaitIdle(t.Context()), gov.ErrWouldDeadlock, "")
		ok(t, buffer.Close())
		panic("mid-stream")
	}))
	refused(t, at.Stream.Synchronize(background), gov.ErrCallback, "mid-stream")
	ok(t, at.Stream.Synchronize(background))
	equal(t, must(at.Provider.Stats()).LiveBytes, 0)
	refused(t, at.Stream.LaunchHost(nil), gov.ErrInvalidArgument, "nil")
}

func TestAnImportedStreamIsTheSameQueueAndReleasesItsOwnerOnce(t *testing.T) {
	at := newPlacement(t)
	var releases atomic.Int32
	release := func() { releases.Add(1) }
	native := must(at.Stream.Native())
	refused(t, second(at.Provider.ImportStream(native, 1<<30, release)), gov.ErrInvalidArgument, "flags")
	imported := must(at.Provider.ImportStream(native, gov.GuardsFrees, release))
	equal(t, must(imported.Native()), native)
	equal(t, releases.Load(), 0)
	waitsForGate(t, gate(t, at.Stream), imported.Close)
	ok(t, at.Provider.WaitIdle(background))
	equal(t, releases.Load(), 1)
	if device.Kind == gov.CUDA {
		refused(t, second(at.Provider.ImportStream(2, 0, nil)), gov.ErrInvalidArgument, "per-thread")
	}
}

func TestACaptureSurvivesRefusalsAndCleanUps(t *testing.T) {
	only(t, "fake cuda")
	at := newPlacement(t)
	source := newPinned(t, newPool(t), pattern(64, 0))
	buffer := newBuffer(t, at, make([]byte, 64))
	other := gov.Placement{Provider: newProvider(t, gov.Options{})}
	forgotten := must(gov.NewBuffer[byte](background, other, 64))
	driver.Capture(uint64(must(at.Stream.Native())), func() {
		ok(t, at.Stream.Enqueue(gov.Batch{Direction: gov.Upload,
			Ranges: []gov.RangeCopy{{To: buffer.Address(), From: source.Address(), Bytes: 64}}}))
		refused(t, at.Stream.LaunchHost(func() {}), gov.ErrCapturing, "host function")
		refused(t, at.Stream.Close(), gov.ErrCapturing, "")
		refused(t, forgotten.Close(), gov.ErrCapturing, "")
		forgotten = nil
		eventually(t, func() bool { return must(other.Provider.Stats()).LiveBuffers == 0 })
	})
	ok(t, at.Stream.Synchronize(background))
}
