// Injects the allocator in ./eager, and carries some bytes through it.
//
// Usage: eager_allocator [cuda|host]
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"gov"
	"gov/examples/eager_allocator/eager"
)

func run(ctx context.Context, device gov.Device) error {
	provider, err := gov.NewProvider(gov.Options{Device: device})
	if err != nil {
		return err
	}
	defer provider.Close()
	if err := provider.SetAllocator(eager.Allocator{On: device}); err != nil {
		return err
	}
	fmt.Printf("injected on %v; commits on demand: %v\n", device, provider.CommitsOnDemand())

	at := gov.Placement{Provider: provider, Stream: provider.ComputeStream()}
	buffer, err := gov.NewBufferFrom(ctx, at, []byte("eager"))
	if err != nil {
		return err
	}
	text, err := buffer.ToHost(ctx)
	if err := errors.Join(err, buffer.CloseOn(nil)); err != nil {
		return err
	}
	fmt.Printf("read back: %s\n", text)

	if _, err := provider.Allocate(1000, 4096, nil, 0); errors.Is(err, gov.ErrInvalidArgument) {
		fmt.Println("refused:", err)
	}
	return provider.Shutdown(ctx)
}

func main() {
	var device gov.Device
	switch arguments := os.Args[1:]; {
	case len(arguments) == 1 && arguments[0] == "host":
		device.Kind = gov.Host
	case len(arguments) > 1 || len(arguments) == 1 && arguments[0] != "cuda":
		fmt.Fprintln(os.Stderr, "usage: eager_allocator [cuda|host]")
		os.Exit(2)
	}
	if err := run(context.Background(), device); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
