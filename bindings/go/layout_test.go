package gov_test

import (
	"context"
	"testing"
	"time"

	"gov"
)

func TestALayoutSharesBytesBetweenItemsThatNeverMeet(t *testing.T) {
	items := []gov.LayoutItem{{Bytes: 64, End: 2}, {Bytes: 32, Align: 32, Begin: 1, End: 3}, {Bytes: 64, Begin: 2, End: 4}}
	layout := must(gov.ComputeLayout(background, items, gov.UnlimitedEffort))
	equal(t, []uint64{layout.ArenaBytes, layout.LowerBoundBytes}, []uint64{96, 96})
	equal(t, layout.Offsets[0], layout.Offsets[2])
	equal(t, layout.Offsets[1] != layout.Offsets[0], true)
	equal(t, must(gov.ComputeLayout(background, nil, 0)).ArenaBytes, 0)
	items[1].Align = 3
	refused(t, second(gov.ComputeLayout(background, items, 0)), gov.ErrInvalidArgument, "1")
}

func TestADeadlineEndsTheSearchWithALayoutThatItsEffortGivesAgain(t *testing.T) {
	items := make([]gov.LayoutItem, 500)
	for i := range items {
		n := uint64(i)
		items[i] = gov.LayoutItem{Bytes: 1 + n*n*7919%1009, Begin: n * 31 % 97, End: n*31%97 + 1 + n*n%41}
	}
	past, stop := context.WithDeadline(background, time.Now())
	defer stop()
	layout := must(gov.ComputeLayout(past, items, gov.UnlimitedEffort))
	equal(t, layout.ArenaBytes > layout.LowerBoundBytes, true)
	equal(t, must(gov.ComputeLayout(background, items, layout.EffortSpent)).Offsets, layout.Offsets)
	cancelled, cancel := context.WithCancel(background)
	cancel()
	refused(t, second(gov.ComputeLayout(cancelled, items, 0)), context.Canceled, "")
}
