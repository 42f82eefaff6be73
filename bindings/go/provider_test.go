package gov_test

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"gov"
	"gov/internal/driver"
)

func TestAProviderWithNoOptionsCommitsOnDemandAndCarriesAPattern(t *testing.T) {
	provider := newProvider(t, gov.Options{})
	equal(t, provider.CommitsOnDemand(), true)
	equal(t, provider.Device(), device)
	equal(t, must(provider.Stats()).CommittedBytes, 0)
	buffer := newBuffer(t, gov.Placement{Provider: provider}, pattern(mib, 1))
	equal(t, must(buffer.ToHost(background)), pattern(mib, 1))
	equal(t, must(gov.FindBuffer(buffer.Address()+5)), buffer.Raw())
	found := must(gov.FindProvider(buffer.Address()))
	equal(t, must(found.Stats()).LiveBytes, mib)
	ok(t, found.Close())
}

func TestTheLibraryAndItsDevicesDescribeThemselves(t *testing.T) {
	major, minor := gov.ABIVersion()
	equal(t, major == gov.ABIMajor && minor >= gov.ABIMinor, true)
	info := must(device.Describe())
	equal(t, info.Name != "" && info.TotalBytes > 0 && info.VirtualMemory, true)
	equal(t, info.GraphCapture, target != "host")
	absent := gov.Device{Kind: device.Kind, Ordinal: uint32(must(gov.DeviceCount(device.Kind)))}
	refused(t, second(gov.NewProvider(gov.Options{Device: absent})), gov.ErrInvalidArgument, "device")
	equal(t, gov.ErrTimeout.Error(), "GOV_ERROR_TIMEOUT")
}

func TestARefusalAtTheLimitComesInNumbers(t *testing.T) {
	provider := newProvider(t, gov.Options{LimitBytes: 4 * mib})
	held := must(provider.Allocate(2*mib, 256, nil, 0))
	request := gov.Request{Bytes: 4 * mib, Align: 256, Flags: gov.NoReclaim}
	var failure *gov.Error
	if err := second(provider.AllocateWith(background, request)); !errors.As(err, &failure) {
		t.Fatal(err)
	}
	equal(t, failure.Status, gov.ErrOverBudget)
	equal(t, *failure.Shortfall, gov.Shortfall{
		RequestedBytes: 4 * mib, MissingBytes: 2 * mib, CommittedBytes: 2 * mib, LimitBytes: 4 * mib, Budget: "provider"})

	ok(t, provider.SetLimit(0))
	ok(t, provider.DeallocateSync(must(provider.AllocateWith(background, request))))
	ok(t, provider.Deallocate(held, nil))
	ok(t, provider.WaitIdle(background))
	committed := must(provider.Stats()).CommittedBytes
	equal(t, must(provider.Trim(0)), committed)
	equal(t, must(provider.Stats()).FailedOverBudget, 1)
}

func TestWaitsEndWithTheirContext(t *testing.T) {
	provider := newProvider(t, gov.Options{LimitBytes: 4 * mib})
	stream := newStream(t, provider, 0)
	buffer := newBuffer(t, gov.Placement{Provider: provider, Stream: stream}, pattern(4*mib, 0))
	open := gate(t, stream)
	completion := must(stream.Mark())
	refused(t, stream.Wait(soon(t), completion), context.DeadlineExceeded, "")
	refused(t, stream.Synchronize(soon(t)), context.DeadlineExceeded, "")
	refused(t, second(buffer.ToHost(soon(t))), context.DeadlineExceeded, "")
	ok(t, buffer.CloseOn(stream))
	refused(t, provider.Shutdown(soon(t)), context.DeadlineExceeded, "")
	err := second(provider.AllocateWith(soon(t), gov.Request{Bytes: 4 * mib, Align: 256}))
	refused(t, err, context.DeadlineExceeded, "")
	refused(t, err, gov.ErrOverBudget, "limit")

	cancelled, cancel := context.WithCancel(background)
	context.AfterFunc(soon(t), cancel)
	refused(t, provider.WaitIdle(cancelled), context.Canceled, "")
	equal(t, must(stream.Query(completion)), false)
	waitsForGate(t, open, func() error { return stream.Wait(t.Context(), completion) })
	equal(t, must(stream.Query(completion)), true)
}

func TestClosedHandlesGiveErrorsAndCloseInAnyOrder(t *testing.T) {
	at := newPlacement(t)
	buffer := newBuffer(t, at, []int32{1, 2})
	ok(t, at.Provider.Close())
	refused(t, second(at.Provider.Allocate(1, 1, nil, 0)), gov.ErrClosed, "provider")
	refused(t, at.Provider.Deallocate(buffer.Raw(), nil), gov.ErrClosed, "provider")
	refused(t, second(at.Provider.ComputeStream().Mark()), gov.ErrClosed, "provider")
	equal(t, must(buffer.ToHost(background)), []int32{1, 2})
	ok(t, at.Stream.Close())
	refused(t, second(at.Stream.Native()), gov.ErrClosed, "stream")
	refused(t, second(newProvider(t, gov.Options{}).Allocate(1, 1, at.Stream, 0)), gov.ErrClosed, "stream")
	ok(t, buffer.Close())
	refused(t, buffer.Zero(background), gov.ErrClosed, "buffer")
}

func TestTagsKeepTheirNamesAndRefuseBadOnes(t *testing.T) {
	equal(t, must(gov.InternTag("poids é")).Name(), "poids é")
	equal(t, gov.Tag(gov.MaxTags-1).Name(), "")
	refused(t, second(gov.InternTag("a\x00b")), gov.ErrInvalidArgument, "null byte")
	refused(t, second(gov.InternTag("")), gov.ErrInvalidArgument, "gov_tag_intern")
}

func TestCallsLeaveTheThreadsContextAsTheyFoundIt(t *testing.T) {
	only(t, "fake cuda")
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	use := func() {
		before := driver.CurrentContext()
		at := newPlacement(t)
		buffer := newBuffer(t, at, pattern(64, 0))
		refused(t, at.Stream.Fill(buffer.Raw(), 1, 0, 64), gov.ErrInvalidArgument, "past the end")
		ok(t, buffer.Close())
		equal(t, driver.CurrentContext(), before)
	}
	newProvider(t, gov.Options{}) // initialises the driver
	use()
	driver.InContext(use)
}

var sink []byte

func TestTheLowLevelPathMakesNoHeapAllocation(t *testing.T) {
	provider := newProvider(t, gov.Options{})
	for _, stream := range []*gov.Stream{newStream(t, provider, gov.NoCapture), newStream(t, provider, 0), nil} {
		equal(t, testing.AllocsPerRun(1000, func() {
			if err := provider.Deallocate(must(provider.Allocate(1000, 256, stream, 0)), stream); err != nil {
				t.Error(err)
			}
		}), 0)
	}
	equal(t, testing.AllocsPerRun(10, func() { sink = make([]byte, 64) }), 1)
}

func TestRawBuffersComeZeroedOrFilled(t *testing.T) {
	at := newPlacement(t)
	for _, stream := range []*gov.Stream{at.Stream, nil} {
		filled := must(at.Provider.AllocateFromHost(t.Context(), pattern(64, 1), 256, stream, 0))
		equal(t, read(at.Stream, filled.Address(), 64), pattern(64, 1))
		ok(t, at.Provider.DeallocateSync(filled))
		zeroed := must(at.Provider.AllocateZeroed(t.Context(), 16, 4, 256, stream, 0))
		equal(t, read(at.Stream, zeroed.Address(), 64), make([]byte, 64))
		ok(t, at.Provider.DeallocateSync(zeroed))
	}
}
