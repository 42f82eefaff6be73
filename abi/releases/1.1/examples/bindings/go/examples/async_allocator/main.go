// Injects cuMemAllocAsync as a stream-ordered allocator, on CUDA device 0.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"gov"
)

func run(ctx context.Context) error {
	provider, err := gov.NewProvider(gov.Options{})
	if err != nil {
		return err
	}
	defer provider.Close()
	pool, err := openPool()
	if err != nil {
		return err
	}
	if err := provider.SetAllocator(pool); err != nil {
		return err
	}

	stream := provider.ComputeStream()
	buffer, err := gov.NewBufferFrom(ctx, gov.Placement{Provider: provider, Stream: stream}, []byte("ordered"))
	if err != nil {
		return err
	}
	text, err := buffer.ToHost(ctx)
	if err := errors.Join(err, buffer.CloseOn(stream), stream.Synchronize(ctx)); err != nil {
		return err
	}
	stats, statsErr := provider.Stats()
	released, trimErr := provider.Trim(0)
	if err := errors.Join(statsErr, trimErr); err != nil {
		return err
	}
	fmt.Printf("read back: %s\nreleases queued: %d\n", text, stats.ReleasesQueued)
	fmt.Println("the trim gave memory back:", released != 0)
	return provider.Shutdown(ctx)
}

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
