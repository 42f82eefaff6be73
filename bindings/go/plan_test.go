package gov_test

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"gov"
)

const input, middle, output, sizesSeen, tensorCount = 0, 1, 2, 3, 4

// relay copies its input, of int32, to its output through a scratch tensor, and gives the sizes too.
type relay struct {
	before    func(gov.Capture) error
	destroyed atomic.Int32
}

func (m *relay) Describe(shape []int64, tensors []gov.PlanTensor) error {
	if shape[0] == 13 {
		panic("unlucky")
	}
	bytes := uint64(4 * shape[0] * shape[1])
	tensors[input] = gov.PlanTensor{Bytes: bytes, End: 1, Role: gov.Input}
	tensors[middle] = gov.PlanTensor{Bytes: bytes, End: 2}
	tensors[output] = gov.PlanTensor{Bytes: bytes, Begin: 1, Role: gov.Output}
	tensors[sizesSeen] = gov.PlanTensor{Bytes: 16, Role: gov.Output}
	return nil
}

func (m *relay) Enqueue(c gov.Capture) (err error) {
	if m.before != nil {
		if err := m.before(c); err != nil {
			return err
		}
	}
	bytes := uint64(4 * c.Shape[0] * c.Shape[1])
	for _, step := range []gov.RangeCopy{
		{To: c.Tensors[middle], From: c.Tensors[input], Bytes: bytes},
		{To: c.Tensors[output], From: c.Tensors[middle], Bytes: bytes},
		{To: c.Tensors[sizesSeen], From: c.Sizes, Bytes: 16},
	} {
		err = errors.Join(err, c.Stream.Enqueue(gov.Batch{Direction: gov.Within, Ranges: []gov.RangeCopy{step}}))
	}
	return err
}

func (m *relay) Destroy() { m.destroyed.Add(1) }

func relayOptions() gov.ExecutorOptions {
	return gov.ExecutorOptions{Buckets: [][]int64{{4, 64}, {2, 8}}, TensorCount: tensorCount}
}

func newExecutor(t *testing.T, model gov.Model) *gov.Executor {
	return closing(t, must(newProvider(t, gov.Options{}).NewExecutor(model, relayOptions())))
}

// pass sends one number through, and gives what came out.
func pass(executor *gov.Executor, sizes []int64, value int32) (result int32, err error) {
	err = executor.Run(sizes, func(run gov.Run) error {
		must(gov.Staging[int32](run, input))[0] = value
		err := run.Launch()
		result = must(gov.Staging[int32](run, output))[0]
		return err
	})
	return result, err
}

func TestARunTakesTheSmallestBucketAndSeesItsRealSizes(t *testing.T) {
	executor := newExecutor(t, &relay{})
	equal(t, must(executor.Choose([]int64{3, 1})), 0)
	var kept gov.Run
	ok(t, executor.Run([]int64{1, 5}, func(run gov.Run) error {
		kept = run
		equal(t, []any{run.Bucket, run.Shape}, []any{1, []int64{2, 8}})
		copy(must(gov.Staging[byte](run, input)), pattern(64, 1))
		ok(t, run.Launch())
		equal(t, must(gov.Staging[byte](run, output)), pattern(64, 1))
		equal(t, must(gov.Staging[int64](run, sizesSeen)), []int64{1, 5})
		refused(t, second(gov.Staging[byte](run, middle)), gov.ErrInvalidArgument, "neither")
		refused(t, second(gov.Staging[byte](run, tensorCount)), gov.ErrInvalidArgument, "no tensor")
		refused(t, second(pass(executor, []int64{1, 1}, 0)), gov.ErrBusy, "")
		refused(t, executor.Evict(1), gov.ErrBusy, "")
		return nil
	}))
	refused(t, kept.Launch(), gov.ErrClosed, "run")
	refused(t, second(gov.Staging[byte](kept, input)), gov.ErrClosed, "run")
	info := must(executor.Describe(1))
	equal(t, []any{info.Warm, info.Shape, info.Builds, info.Runs}, []any{true, []int64{2, 8}, uint64(1), uint64(1)})
	equal(t, must(executor.Describe(0)).Warm, false)
	ok(t, executor.Stream().Synchronize(background))
}

func TestBadShapesAndBucketsAreRefused(t *testing.T) {
	provider, model := newProvider(t, gov.Options{}), &relay{}
	create := func(buckets ...[]int64) error {
		return second(provider.NewExecutor(model, gov.ExecutorOptions{Buckets: buckets, TensorCount: tensorCount}))
	}
	refused(t, create(), gov.ErrInvalidArgument, "bucket")
	refused(t, create([]int64{}), gov.ErrInvalidArgument, "dimension")
	refused(t, create([]int64{1, 1}, []int64{1}), gov.ErrInvalidArgument, "bucket 1")
	refused(t, create([]int64{13, 1}), gov.ErrCallback, "unlucky")
	refused(t, second(provider.NewExecutor(nil, relayOptions())), gov.ErrInvalidArgument, "nil")
	equal(t, model.destroyed.Load(), 0)
	executor := newExecutor(t, model)
	refused(t, second(executor.Choose(nil)), gov.ErrInvalidArgument, "dimensions")
	refused(t, second(pass(executor, []int64{1}, 0)), gov.ErrInvalidArgument, "dimensions")
	refused(t, second(pass(executor, []int64{5, 1}, 0)), gov.ErrInvalidArgument, "no bucket")
	for _, bucket := range []int{-1, executor.BucketCount(), 1 << 32} {
		refused(t, executor.Prepare(bucket), gov.ErrInvalidArgument, "no bucket")
	}
}

func TestAWarmRunAllocatesNothing(t *testing.T) {
	provider := newProvider(t, gov.Options{})
	executor := closing(t, must(provider.NewExecutor(&relay{}, relayOptions())))
	ok(t, errors.Join(executor.Prepare(0), executor.Prepare(1)))
	before := must(provider.Stats()).Allocations
	var n int32
	equal(t, testing.AllocsPerRun(50, func() {
		n++
		if got := must(pass(executor, []int64{int64(1 + n%4), 3}, n)); got != n {
			t.Errorf("got %d, not %d", got, n)
		}
	}), 0)
	equal(t, must(provider.Stats()).Allocations, before)
}

func TestAFailedEnqueueOrAPanicInARunLeavesTheExecutorUsable(t *testing.T) {
	model := &relay{}
	executor := newExecutor(t, model)
	var kept *gov.Stream
	model.before = func(c gov.Capture) error {
		kept = c.Stream
		return &gov.Error{Status: gov.ErrUnsupported, Message: "no F8"}
	}
	refused(t, executor.Prepare(0), gov.ErrUnsupported, "no F8")
	refused(t, kept.LaunchHost(func() {}), gov.ErrClosed, "stream")
	model.before = func(gov.Capture) error { panic("planted") }
	refused(t, executor.Prepare(0), gov.ErrCallback, "planted")
	model.before = nil
	func() {
		defer func() { equal(t, recover(), "in the body") }()
		ok(t, executor.Run([]int64{1, 1}, func(gov.Run) error { panic("in the body") }))
	}()
	equal(t, must(pass(executor, []int64{4, 1}, 7)), 7)
}

func TestHostFunctionsRunAtEachLaunchAndLiveAsLongAsTheirPlan(t *testing.T) {
	var calls, collected atomic.Int32
	model := &relay{before: func(c gov.Capture) error {
		captured := new([64]byte)
		runtime.AddCleanup(captured, func(int) { collected.Add(1) }, 0)
		return c.Stream.LaunchHost(func() {
			runtime.KeepAlive(captured)
			if device.Kind == gov.Host {
				gov.UnsafeSlice[int32](c.Tensors[input], 1)[0] *= 2
			}
			if calls.Add(1) == 3 {
				panic("third time")
			}
		})
	}}
	executor, sizes, want := newExecutor(t, model), []int64{1, 1}, int32(21)
	if device.Kind == gov.Host {
		want *= 2
	}
	equal(t, must(pass(executor, sizes, 21)), want)
	runtime.GC()
	equal(t, must(pass(executor, sizes, 21)), want)
	refused(t, second(pass(executor, sizes, 21)), gov.ErrCallback, "third time")
	ok(t, executor.Evict(1))
	equal(t, must(pass(executor, sizes, 21)), want)
	eventually(t, func() bool { return collected.Load() == 1 })

	clone := must(executor.Clone())
	ok(t, executor.Close())
	refused(t, second(pass(executor, sizes, 21)), gov.ErrClosed, "executor")
	ok(t, clone.Run(sizes, func(run gov.Run) error {
		ok(t, clone.Close())
		equal(t, model.destroyed.Load(), 0)
		return run.Launch()
	}))
	equal(t, []int32{calls.Load(), model.destroyed.Load()}, []int32{5, 1})
	eventually(t, func() bool { return collected.Load() == 2 })
}

func TestPressureEvictsAPlanUnlessThatIsTurnedOff(t *testing.T) {
	pool := newPool(t).Provider
	for _, stays := range []bool{false, true} {
		provider, options := newProvider(t, gov.Options{LimitBytes: 4 * mib}), relayOptions()
		options.NoEviction, options.Pinned = stays, pool
		executor := closing(t, must(provider.NewExecutor(&relay{}, options)))
		equal(t, must(pool.Stats()).LiveBytes > 0, true)
		ok(t, executor.Prepare(0))
		lease, err := provider.Budget().TakeLease(background, 4*mib, 0)
		equal(t, errors.Is(err, gov.ErrOverBudget), stays)
		equal(t, must(executor.Describe(0)).Warm, stays)
		if err == nil {
			ok(t, lease.Close())
		}
		equal(t, must(pass(executor, []int64{4, 64}, 5)), 5)
	}
}
