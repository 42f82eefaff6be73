package gov

// #include <gov/layout.h>
import "C"

import (
	"context"
	"unsafe"
)

// LayoutItem is live for Begin <= t < End, in any unit of time.
type LayoutItem struct {
	Bytes      uint64
	Align      uint64 // of its offset: a power of two, with 0 meaning 1
	Begin, End uint64
}

// Layout places items in one arena, such that no two that are live at once share a byte.
type Layout struct {
	Offsets         []uint64 // one for each item
	ArenaBytes      uint64
	LowerBoundBytes uint64 // no layout is smaller, and there may be none this small
	EffortSpent     uint64 // as the effort, with no deadline, it gives this layout again
}

// The bounds on a layout.
const (
	MaxLayoutBytes  uint64 = C.GOV_LAYOUT_MAX_BYTES // the most that all sizes and alignments may add up to
	UnlimitedEffort uint64 = C.GOV_LAYOUT_UNLIMITED // search until the deadline, or until there is nothing to gain
)

// ComputeLayout needs no device. It finds a quick answer, and improves it for up to effort steps of
// a nanosecond or two. ctx's deadline ends that search with the best layout so far, which is no
// error. Cancellation only stops it from beginning.
func ComputeLayout(ctx context.Context, items []LayoutItem, effort uint64) (Layout, error) {
	if err := ctx.Err(); err == context.Canceled {
		return Layout{}, err
	}
	given := make([]C.gov_layout_item, len(items))
	for i, item := range items {
		given[i] = C.gov_layout_item{bytes: C.uint64_t(item.Bytes), align: C.uint64_t(item.Align),
			begin: C.uint64_t(item.Begin), end: C.uint64_t(item.End)}
	}
	options := C.gov_layout_options{effort: C.uint64_t(effort)}
	if _, ok := ctx.Deadline(); ok {
		options.timeout_ns = max(timeLeft(ctx, 0), 1) // 0 would be none
	}
	var result C.gov_layout_result
	options.struct_size, result.struct_size = structSize(&options), structSize(&result)
	offsets := make([]uint64, len(items))
	err := call(func(e *C.gov_error) C.gov_status {
		return C.gov_layout_compute(unsafe.SliceData(given), C.size_t(len(given)), &options,
			(*C.uint64_t)(unsafe.SliceData(offsets)), &result, e)
	})
	if err != nil {
		return Layout{}, err
	}
	return Layout{offsets, uint64(result.arena_bytes), uint64(result.lower_bound_bytes), uint64(result.effort_spent)}, nil
}
