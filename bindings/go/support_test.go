package gov_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"gov"
	"gov/internal/driver"
)

const (
	mib         = 1 << 20
	exitSkipped = 77
	patience    = 20 * time.Second
)

var (
	target     = cmp.Or(os.Getenv("GOV_TEST_DEVICE"), "host")
	device     gov.Device
	background = context.Background()
)

func TestMain(m *testing.M) {
	quit := func(status int, words ...any) {
		fmt.Println(words...)
		os.Exit(status)
	}
	// A gated stream holds up whatever shares its hardware queue, and so does loading a kernel.
	os.Setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32")
	os.Setenv("CUDA_MODULE_LOADING", "EAGER")
	switch target {
	case "host":
		device.Kind = gov.Host
	case "fake", "cuda":
		if _, err := gov.DeviceCount(gov.CUDA); err != nil && target == "cuda" {
			quit(exitSkipped, "*** NOT RUN: the Go tests need a GPU.", err)
		}
		if driver.IsFake() != (target == "fake") {
			quit(1, "libcuda.so.1 is not the driver that GOV_TEST_DEVICE names")
		}
	default:
		quit(1, "GOV_TEST_DEVICE is not host, fake or cuda:", target)
	}
	m.Run()
}

func only(t *testing.T, targets string) {
	if !strings.Contains(targets, target) {
		t.Skipf("for the devices %s alone", targets)
	}
}

// must panics, since a call with two results cannot be passed along with a t.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func second[T any](_ T, err error) error { return err }

// These three do not stop the test, so any goroutine can call them.

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func refused(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, not %v with %q", err, kind, words)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %.200s, not %.200s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func newProvider(t *testing.T, options gov.Options) *gov.Provider {
	options.Device = device
	provider := must(gov.NewProvider(options))
	t.Cleanup(func() { ok(t, provider.Close()) })
	return provider
}

func newStream(t *testing.T, provider *gov.Provider, flags gov.StreamFlags) *gov.Stream {
	stream := must(provider.NewStream(flags))
	t.Cleanup(func() { ok(t, stream.Close()) })
	return stream
}

func newPlacement(t *testing.T) gov.Placement {
	provider := newProvider(t, gov.Options{})
	return gov.Placement{Provider: provider, Stream: newStream(t, provider, 0)}
}

func newPool(t *testing.T) gov.Placement {
	return gov.Placement{Provider: newProvider(t, gov.Options{Pinned: true})}
}

func newPinned(t *testing.T, pool gov.Placement, data []byte) *gov.PinnedBuffer[byte] {
	buffer := must(gov.NewPinnedBuffer[byte](background, pool, len(data)))
	t.Cleanup(func() { ok(t, buffer.Close()) })
	ok(t, buffer.View(func(elements []byte) error { copy(elements, data); return nil }))
	return buffer
}

func newBuffer[T gov.Element](t *testing.T, at gov.Placement, data []T) *gov.Buffer[T] {
	buffer := must(gov.NewBufferFrom(background, at, data))
	t.Cleanup(func() { ok(t, buffer.Close()) })
	return buffer
}

func contents(buffer *gov.PinnedBuffer[byte]) []byte {
	data := make([]byte, buffer.Len())
	return must(data, buffer.View(func(elements []byte) error { copy(data, elements); return nil }))
}

func pattern(length, seed int) []byte {
	data := make([]byte, length)
	for i := range data {
		data[i] = byte(seed + i*7 + i>>8)
	}
	return data
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(background, 20*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

// gate holds a stream shut until the result is called, which the end of the test also does.
func gate(t *testing.T, stream *gov.Stream) (open func()) {
	entered, opened := make(chan struct{}), make(chan struct{})
	open = sync.OnceFunc(func() { close(opened) })
	t.Cleanup(open)
	if err := stream.LaunchHost(func() {
		close(entered)
		select {
		case <-opened:
		case <-time.After(patience):
			t.Error("the gate's watchdog fired")
		}
	}); err != nil {
		t.Fatal(err)
	}
	<-entered
	return open
}

// waitsForGate checks that an action is still blocked after 100 ms, and ends once the gate opens.
func waitsForGate(t *testing.T, open func(), action func() error) {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- action() }()
	time.Sleep(100 * time.Millisecond)
	early := len(done) != 0
	open()
	if early {
		t.Error("it did not wait for the gate")
	}
	select {
	case err := <-done:
		ok(t, err)
	case <-time.After(time.Second):
		t.Error("it did not end within a second of the gate opening")
	}
}

// eventually collects garbage until a condition holds.
func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(time.Millisecond) {
		if time.Since(start) > patience/2 {
			t.Fatal("the condition never came to hold")
		}
		runtime.GC()
	}
}

func together(count int, body func(index int)) {
	var group sync.WaitGroup
	start := make(chan struct{})
	for index := range count {
		group.Add(1)
		go func() {
			defer group.Done()
			<-start
			body(index)
		}()
	}
	close(start)
	group.Wait()
}
