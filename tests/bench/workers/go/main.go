// The one-thread churn of churn.hpp through the Go package's low-level path, on a NoCapture stream,
// in turns with those of in_c.go. Usage: worker-go device=host|cuda[:N] seconds=ALL_TURNS
package main

import (
	"encoding/json"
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
	rounds    = 201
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

func next(state *uint64) uint64 {
	*state = *state*6364136223846793005 + 1442695040888963407
	return *state >> 32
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
		c.slots[i], err = c.provider.Allocate(bytesFor(next(&c.random)), alignment, c.stream, 0)
		check(err)
	}
	return c
}

func (c *churn) run(pairs int) {
	for range pairs {
		random := next(&c.random)
		slot := &c.slots[random%slotCount]
		err := c.provider.Deallocate(*slot, c.stream)
		if err == nil {
			*slot, err = c.provider.Allocate(bytesFor(random), alignment, c.stream, 0)
		}
		if err != nil {
			check(err)
		}
	}
}

func heapAllocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

func timed(way func(int), pairs int) time.Duration {
	start := time.Now()
	way(pairs)
	return time.Since(start)
}

// measure gives each way's median over many short turns, so that drift falls on all alike.
func (c *churn) measure(turn time.Duration) map[string]float64 {
	pairs := 64
	for c.run(4096); timed(c.run, pairs) < turn; {
		pairs *= 2
	}
	ways := map[string]func(int){
		"ns_per_pair":          c.run,
		"c_ns_per_pair":        runInC,
		"bare_ns_per_pair":     runBare,
		"empty_calls_ns":       emptyPairs,
		"calls_with_values_ns": shapedPairs,
	}
	times := map[string][]float64{}
	for range rounds {
		for name, way := range ways {
			times[name] = append(times[name], float64(timed(way, pairs))/float64(pairs))
		}
	}
	figures := map[string]float64{}
	for name, all := range times {
		slices.Sort(all)
		figures[name] = all[rounds/2]
	}
	figures["cgo_call_ns"] = figures["empty_calls_ns"] / 2
	before := heapAllocations()
	c.run(pairs)
	figures["heap_allocations_per_pair"] = float64(heapAllocations()-before) / float64(pairs)
	return figures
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
	figures := newChurn(device).measure(time.Duration(seconds * float64(time.Second) / rounds))
	check(json.NewEncoder(os.Stdout).Encode(figures))
}
