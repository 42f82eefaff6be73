package gov_test

import (
	"testing"

	"gov"
)

func TestAPoolKeepsItsFreesUntilItsLastReferenceIsClosed(t *testing.T) {
	at := newPlacement(t)
	first := must(at.Provider.NewPool())
	pool := must(first.Clone())
	ok(t, first.Close())
	request := gov.Request{Bytes: 4096, Align: 256, Stream: at.Stream}
	buffer := must(pool.Allocate(background, request))
	refused(t, second(pool.AllocateAt(background, request, buffer.Address())), gov.ErrBusy, "not free")
	ok(t, at.Provider.Deallocate(buffer, at.Stream))
	equal(t, pool.FreeBytes(), 4096)
	ok(t, pool.Close())
	ok(t, at.Provider.WaitIdle(background))
	ok(t, at.Provider.ResetPeaks())
	stats := must(at.Provider.Stats())
	equal(t, stats.GraphBytes+stats.PeakLiveBytes+stats.PagesReleased, 0)
	equal(t, stats.CreatedBytes, stats.CommittedBytes)
}

func TestABorrowedStreamClosesAfterItsHandleHasDied(t *testing.T) {
	at := newPlacement(t)
	owner := must(at.Provider.NewStream(0))
	stream := must(at.Provider.BorrowStream(must(owner.Native()), 0))
	clone := must(stream.Clone())
	buffer := must(at.Provider.AllocateWith(background, gov.Request{Bytes: 64, Align: 256, Stream: stream}))
	ok(t, owner.Close())
	ok(t, at.Provider.Deallocate(buffer, stream))
	ok(t, stream.Close())
	ok(t, clone.Close())
	ok(t, at.Provider.BeginCapture())
	ok(t, at.Provider.EndCapture())
	refused(t, at.Provider.EndCapture(), gov.ErrInvalidArgument, "no capture")
	ok(t, at.Provider.WaitIdle(background))
	equal(t, must(at.Provider.Stats()).PendingBytes, 0)
}
