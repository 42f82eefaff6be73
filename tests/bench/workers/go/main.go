// The one-thread churn of churn.hpp through the Go package's low-level path, on a NoCapture stream,
// in turns with those of in_c.go. Usage: worker-go device=host|cuda[:N] seconds=A_REPEAT
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"gov"
)

const (
	repeats   = 5
	slotCount = 64
	minBytes  = 64
	maxBytes  = 4096
	alignment = 256
)

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type churn struct {
	provider *gov.Provider
	stream   *gov.Stream
	random   uint64
	slots    [slotCount]gov.RawBuffer
}

func (c *churn) next() uint64 {
	c.random = c.random*6364136223846793005 + 1442695040888963407
	return c.random >> 32
}

func bytesFor(random uint64) uint64 { return minBytes + random/slotCount%(maxBytes-minBytes+1) }

func newChurn(device gov.Device) *churn {
	c := &churn{random: 1}
	var err error
	c.provider, err = gov.NewProvider(gov.Options{Device: device})
	check(err)
	c.stream, err = c.provider.NewStream(gov.NoCapture)
	check(err)
	_, err = c.stream.Native() // as a program that launches kernels would
	check(err)
	for i := range c.slots {
		c.slots[i], err = c.provider.Allocate(bytesFor(c.next()), alignment, c.stream, 0)
		check(err)
	}
	return c
}

func (c *churn) run(pairs int) time.Duration {
	start := time.Now()
	for range pairs {
		random := c.next()
		slot := &c.slots[random%slotCount]
		err := c.provider.Deallocate(*slot, c.stream)
		if err == nil {
			*slot, err = c.provider.Allocate(bytesFor(random), alignment, c.stream, 0)
		}
		if err != nil {
			check(err)
		}
	}
	return time.Since(start)
}

func heapAllocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

func (c *churn) measure(repeat time.Duration) {
	// Finding the count that fills a repeat is also the warm-up.
	pairs := 4096
	took := c.run(pairs)
	for took < repeat/4 {
		pairs *= 2
		took = c.run(pairs)
	}
	pairs = max(pairs, int(float64(pairs)*float64(repeat)/float64(took)))

	runInC(pairs)

	var pair, inC, call, shaped [repeats]float64
	var allocations uint64
	for i := range repeats {
		check(c.stream.Synchronize(context.Background()))
		before := heapAllocations()
		pair[i] = float64(c.run(pairs)) / float64(pairs)
		allocations += heapAllocations() - before
		inC[i] = float64(runInC(pairs)) / float64(pairs)
		shaped[i] = float64(emptyPairs(pairs)) / float64(2*pairs)
		call[i] = float64(emptyCalls(2*pairs)) / float64(2*pairs)
	}
	slices.Sort(pair[:])
	slices.Sort(inC[:])
	slices.Sort(shaped[:])
	slices.Sort(call[:])
	fmt.Printf(`{"ns_per_pair":%g,"fastest_ns_per_pair":%g,"slowest_ns_per_pair":%g,`+
		`"pairs_a_repeat":%d,"c_ns_per_pair":%g,"cgo_call_ns":%g,`+
		`"cgo_call_with_values_ns":%g,"heap_allocations_per_pair":%g}`+"\n",
		pair[repeats/2], pair[0], pair[repeats-1], pairs, inC[repeats/2], call[repeats/2], shaped[repeats/2],
		float64(allocations)/float64(repeats*pairs))
}

func parseDevice(text string) (gov.Device, error) {
	if text == "host" {
		return gov.Device{Kind: gov.Host}, nil
	}
	if text == "cuda" {
		return gov.Device{}, nil
	}
	number, found := strings.CutPrefix(text, "cuda:")
	ordinal, err := strconv.ParseUint(number, 10, 32)
	if !found || err != nil {
		return gov.Device{}, fmt.Errorf("device=%s is not host, cuda or cuda:N", text)
	}
	return gov.Device{Ordinal: uint32(ordinal)}, nil
}

func main() {
	// The other workers' arguments are taken too, where they ask for what this one does.
	fixed := map[string]string{"workload": "churn", "threads": "1", "variant": "no-capture"}
	arguments := map[string]string{}
	for _, argument := range os.Args[1:] {
		key, value, found := strings.Cut(argument, "=")
		if !found {
			check(fmt.Errorf("%s is not KEY=VALUE", argument))
		}
		if only, isFixed := fixed[key]; isFixed && value != only {
			check(fmt.Errorf("this worker has only %s=%s", key, only))
		}
		arguments[key] = value
	}
	device, err := parseDevice(arguments["device"])
	check(err)
	seconds, err := strconv.ParseFloat(arguments["seconds"], 64)
	if err != nil || !(seconds > 0 && seconds <= 3600) {
		check(fmt.Errorf("seconds=%s is not above 0 and at most 3600", arguments["seconds"]))
	}
	beginInC(device)
	newChurn(device).measure(time.Duration(seconds * float64(time.Second)))
}
