package gov_test

import (
	"context"
	"testing"

	"gov"
)

func write(stream *gov.Stream, to gov.Address, data []byte) error {
	return stream.Transfer(background, gov.Batch{Direction: gov.Upload, Slices: []gov.SliceCopy{{Device: to, Host: data}}})
}

func read(stream *gov.Stream, from gov.Address, length int) []byte {
	data := make([]byte, length)
	batch := gov.Batch{Direction: gov.Download, Slices: []gov.SliceCopy{{Device: from, Host: data}}}
	return must(data, stream.Transfer(background, batch))
}

// newRegion gives one page that starts with pattern(64, 1).
func newRegion(t *testing.T, at gov.Placement, options gov.RegionOptions) (*gov.Region, gov.Address) {
	options.CapacityBytes = 16 * mib
	region := closing(t, must(at.Provider.NewRegion(options)))
	ok(t, region.Resize(background, must(region.Describe()).PageBytes, at.Stream, 0))
	address := must(region.Describe()).Buffer.Address()
	ok(t, write(at.Stream, address, pattern(64, 1)))
	return region, address
}

func TestARegionGrowsInPlaceWithinTheLimit(t *testing.T) {
	at := newPlacement(t)
	tag := must(gov.InternTag("cache"))
	region, address := newRegion(t, at, gov.RegionOptions{PageBytes: 4 * mib, Tag: tag})
	ok(t, at.Provider.SetLimit(8*mib))
	ok(t, region.Resize(background, 5*mib, at.Stream, 0))
	equal(t, shortfall(t, region.Resize(background, 9*mib, at.Stream, gov.NoReclaim)).MissingBytes, 4*mib)
	info := must(region.Describe())
	equal(t, info, gov.RegionInfo{Buffer: info.Buffer, CapacityBytes: 16 * mib, PageBytes: 4 * mib, MappedBytes: 8 * mib})
	equal(t, info.Buffer.Address(), address)
	equal(t, must(at.Provider.TagStats(tag)).LiveBytes, 5*mib)
	ok(t, at.Stream.Fill(info.Buffer, 5*mib-1, 9, 1))
	equal(t, read(at.Stream, address+5*mib-1, 1), []byte{9})
	equal(t, read(at.Stream, address, 64), pattern(64, 1))
}

func TestAPrefixIsSharedReadOnlyAndChargedOnce(t *testing.T) {
	at := newPlacement(t)
	prefix, _ := newRegion(t, at, gov.RegionOptions{})
	page := must(prefix.Describe()).PageBytes
	options := gov.RegionOptions{CapacityBytes: 16 * mib, Prefix: prefix, PrefixBytes: page}
	info := must(closing(t, must(at.Provider.NewRegion(options))).Describe())
	equal(t, info.ReadOnlyBytes, page)
	equal(t, used(at.Provider.Budget()), page)
	equal(t, read(at.Stream, info.Buffer.Address(), 64), pattern(64, 1))
	refused(t, at.Stream.Fill(info.Buffer, 0, 0, 1), gov.ErrInvalidArgument, "read-only")
	refused(t, prefix.Resize(background, 0, nil, 0), gov.ErrBusy, "")
	ok(t, prefix.Close())
	refused(t, second(at.Provider.NewRegion(options)), gov.ErrClosed, "region")
}

func TestHooksRunAtTheLastCloseEvenIfTheyPanic(t *testing.T) {
	at := newPlacement(t)
	heard := make(chan [2]uint64, 8)
	hooks := gov.RegionHooks{
		BeforeUnmap: func(address gov.Address, bytes uint64) { heard <- [2]uint64{uint64(address), bytes}; panic("planted") },
		Gone:        func() { close(heard); panic("planted") },
	}
	refused(t, second(at.Provider.NewRegion(gov.RegionOptions{Hooks: hooks})), gov.ErrInvalidArgument, "capacity")
	region, address := newRegion(t, at, gov.RegionOptions{PageBytes: 2 * mib, Hooks: hooks})
	clone := must(region.Clone())
	ok(t, region.Close())
	ok(t, at.Provider.WaitIdle(background))
	equal(t, len(heard), 0)
	ok(t, clone.Close())
	equal(t, <-heard, [2]uint64{uint64(address), 2 * mib})
	_, more := <-heard
	equal(t, more, false)
	eventually(t, func() bool { return used(at.Provider.Budget()) == 0 })
}

func TestAnExportedRegionIsTheSameMemoryElsewhere(t *testing.T) {
	at, other := newPlacement(t), newPlacement(t)
	region, address := newRegion(t, at, gov.RegionOptions{Exportable: true})
	file := must(region.Export())
	info := must(closing(t, must(other.Provider.ImportRegion(file, gov.ImportOptions{ReadOnly: true}))).Describe())
	ok(t, file.Close())
	ok(t, write(at.Stream, address, pattern(64, 2)))
	equal(t, read(other.Stream, info.Buffer.Address(), 64), pattern(64, 2))
	equal(t, info.ReadOnlyBytes, info.Buffer.Bytes())
	equal(t, used(other.Provider.Budget()), 0)
	refused(t, second(other.Provider.ImportRegion(file, gov.ImportOptions{})), gov.ErrInvalidArgument, "closed")
	refused(t, second(other.Provider.ImportRegion(nil, gov.ImportOptions{})), gov.ErrInvalidArgument, "nil")
}

func TestAccessIsGrantedToAPeerThatExists(t *testing.T) {
	only(t, "fake")
	provider := newProvider(t, gov.Options{})
	ok(t, provider.GrantAccess(gov.Device{Ordinal: 1}))
	refused(t, provider.GrantAccess(gov.Device{Ordinal: 9}), gov.ErrInvalidArgument, "")
}

func TestSleepKeepsWhatItIsToldToAndAFailedWakeLosesNothing(t *testing.T) {
	at, pool := newPlacement(t), newPool(t).Provider
	newBuffer(t, at, pattern(2*mib, 0))
	at.Tag = must(gov.InternTag("weights"))
	weights := newBuffer(t, at, pattern(2*mib, 3))
	for _, test := range []struct {
		options gov.SleepOptions
		kept    uint64
	}{
		{gov.SleepOptions{Pinned: pool}, 4 * mib},
		{gov.SleepOptions{Pinned: pool, KeepTags: []gov.Tag{at.Tag}}, 2 * mib},
		{gov.SleepOptions{Pinned: pool, KeepNothing: true}, 0},
	} {
		committed := used(at.Provider.Budget())
		equal(t, must(at.Provider.Sleep(t.Context(), test.options)), committed)
		equal(t, must(pool.Stats()).LiveBytes, test.kept)
		refused(t, second(weights.ToHost(background)), gov.ErrAsleep, "")
		ok(t, at.Provider.SetLimit(2*mib))
		equal(t, shortfall(t, at.Provider.Wake(background, gov.NoReclaim)).LimitBytes, 2*mib)
		equal(t, at.Provider.IsAsleep(), true)
		ok(t, at.Provider.SetLimit(0))
		ok(t, at.Provider.Wake(background, 0))
		equal(t, at.Provider.IsAsleep(), false)
		if test.kept != 0 {
			equal(t, must(weights.ToHost(background)), pattern(2*mib, 3))
		}
	}
	both := gov.SleepOptions{KeepNothing: true, KeepTags: []gov.Tag{at.Tag}}
	refused(t, second(at.Provider.Sleep(background, both)), gov.ErrInvalidArgument, "KeepNothing")
}

func TestASleepThatItsContextEndsLeavesTheProviderAwake(t *testing.T) {
	at := newPlacement(t)
	buffer := newBuffer(t, at, pattern(64, 0))
	open := gate(t, at.Stream)
	refused(t, second(at.Provider.Sleep(soon(t), gov.SleepOptions{})), context.DeadlineExceeded, "")
	equal(t, at.Provider.IsAsleep(), false)
	open()
	equal(t, must(buffer.ToHost(background)), pattern(64, 0))
}
