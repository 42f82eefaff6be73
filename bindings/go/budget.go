package gov

// #include <gov/budget.h>
import "C"

// Tier is the kind of memory that a tree of budgets counts.
type Tier uint32

// The tiers. A provider on the host device can be under the first or the last.
const (
	TierDevice Tier = C.GOV_TIER_DEVICE
	TierPinned Tier = C.GOV_TIER_PINNED
	TierHost   Tier = C.GOV_TIER_HOST
)

// MaxName is the longest name of a budget, a provider or a reclaimer, in bytes.
const MaxName = C.GOV_MAX_NAME

// Budget is a named limit in a tree, shared by providers and leases.
type Budget struct {
	handle  *C.gov_budget
	life    *lifetime // the provider's, if builtin
	builtin bool
}

// BudgetOptions are for NewBudget. The zero value is a root in the device tier, with no limit.
type BudgetOptions struct {
	Name       string
	Parent     *Budget
	Tier       Tier    // the parent's, if there is one
	LimitBytes uint64  // 0 is no limit
	LimitShare float64 // instead: above 0 and up to 1, of the memory that is free now
	Device     Device  // whose memory LimitShare is of, in the device tier
	FloorBytes uint64  // charged to the parent from the start, and never taken for others
}

// BudgetStats are a budget's figures, all of one instant.
type BudgetStats struct {
	Tier           Tier
	LimitBytes     uint64
	FloorBytes     uint64
	UsedBytes      uint64 // with its children, each of which counts as its floor at least
	PeakUsedBytes  uint64
	LeasedBytes    uint64 // by leases on this very budget
	AvailableBytes uint64 // to a claim here, with nothing reclaimed; math.MaxUint64 if unlimited
	Waiters        uint64 // with WaitForRoom, whom this budget has refused
}

func adoptBudget(handle *C.gov_budget) *Budget {
	return &Budget{handle: handle, life: newLifetime("budget", func() { C.gov_budget_release(handle) })}
}

// parts gives nil for both where there is no budget.
func (b *Budget) parts() (*C.gov_budget, *lifetime) {
	if b == nil {
		return nil, nil
	}
	return b.handle, b.life
}

// NewBudget makes a budget. A floor is a claim on the parent, with NoReclaim.
func NewBudget(options BudgetOptions) (*Budget, error) {
	parent, parentLife := options.Parent.parts()
	chosen := C.gov_budget_options{
		tier:        C.uint32_t(options.Tier),
		parent:      parent,
		limit_bytes: C.uint64_t(options.LimitBytes),
		limit_share: C.double(options.LimitShare),
		device:      options.Device.toC(),
		floor_bytes: C.uint64_t(options.FloorBytes),
	}
	chosen.struct_size = structSize(&chosen)
	var handle *C.gov_budget
	err := callWithName(options.Name, func(name *C.char, e *C.gov_error) C.gov_status {
		chosen.name = name
		return C.gov_budget_create(&chosen, &handle, e)
	}, parentLife)
	if err != nil {
		return nil, err
	}
	return adoptBudget(handle), nil
}

// Budget gives the provider's own budget, which has its limit and its name, and closes when it does.
func (p *Provider) Budget() *Budget { return p.budget }

// Clone gives another reference to the same budget, to be closed separately.
func (b *Budget) Clone() (clone *Budget, err error) {
	err = b.life.with(func() {
		C.gov_budget_retain(b.handle)
		clone = adoptBudget(b.handle)
	})
	return clone, err
}

// Close drops this reference, and always gives nil. Whatever is under the budget keeps it in force.
// A provider's own budget stays open.
func (b *Budget) Close() error {
	if !b.builtin {
		b.life.close()
	}
	return nil
}

// Name gives the budget's name, or "" once it is closed.
func (b *Budget) Name() string {
	return read(b.life, func() string { return C.GoString(C.gov_budget_name(b.handle)) })
}

// SetLimit changes the limit; 0 is none. Below what is used it revokes nothing.
func (b *Budget) SetLimit(bytes uint64) error {
	return call(func(e *C.gov_error) C.gov_status {
		return C.gov_budget_set_limit(b.handle, C.uint64_t(bytes), e)
	}, b.life)
}

// Stats reads the budget's figures.
func (b *Budget) Stats() (BudgetStats, error) {
	var s C.gov_budget_stats
	s.struct_size = structSize(&s)
	err := call(func(e *C.gov_error) C.gov_status { return C.gov_budget_read_stats(b.handle, &s, e) }, b.life)
	return BudgetStats{
		Tier:           Tier(s.tier),
		LimitBytes:     uint64(s.limit_bytes),
		FloorBytes:     uint64(s.floor_bytes),
		UsedBytes:      uint64(s.used_bytes),
		PeakUsedBytes:  uint64(s.peak_used_bytes),
		LeasedBytes:    uint64(s.leased_bytes),
		AvailableBytes: uint64(s.available_bytes),
		Waiters:        uint64(s.waiters),
	}, err
}
