package gov_test

import (
	"testing"

	"gov"
)

func TestASharedBufferHasTheExportersBytes(t *testing.T) {
	at := newPlacement(t)
	ok(t, at.Provider.Configure("shareable=on"))
	raw := must(at.Provider.Allocate(3, 256, at.Stream, 0))
	copied := must(at.Provider.Allocate(3, 256, at.Stream, 0))
	ok(t, at.Stream.Fill(raw, 0, 7, 3))
	ok(t, at.Stream.Synchronize(background))
	shared := must(at.Provider.OpenShared(must(at.Provider.Share(raw))))
	ok(t, at.Stream.CopyBetweenDevices(copied.Address(), device, shared.Address(), device, 3))
	data := make([]byte, 3)
	copies := []gov.SliceCopy{{Device: copied.Address(), Host: data}}
	ok(t, at.Stream.Transfer(background, gov.Batch{Direction: gov.Download, Slices: copies}))
	equal(t, data, []byte{7, 7, 7})
	ok(t, shared.Close())
	equal(t, shared.Address(), 0)
	ok(t, at.Provider.Deallocate(raw, at.Stream))
	ok(t, at.Provider.Deallocate(copied, at.Stream))
}
