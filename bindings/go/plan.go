package gov

// #include <gov/plan.h>
import "C"

import (
	"math"
	"runtime"
	"slices"
)

// Executor runs a [Model] over batches of varying shape, as graphs. It makes one run at a time, and
// gives ErrBusy for a second: for runs at once, make two.
type Executor struct {
	handle *C.gov_executor
	life   *lifetime
	stream *Stream
	runner *runner // shared with its clones
}

// ExecutorOptions are for NewExecutor.
type ExecutorOptions struct {
	Buckets          [][]int64 // shapes of one rank
	TensorCount      int
	Pinned           *Provider // for the inputs and outputs; if nil, gov makes one
	LayoutEffort     uint64    // for each plan, as for ComputeLayout; 0 is a tenth of a second's
	Tag              Tag
	NoEviction       bool  // other claims do not evict its plans
	EvictionPriority int32 // as a reclaimer on the provider's budget
}

// PlanInfo describes a bucket and its plan.
type PlanInfo struct {
	Shape        []int64
	Warm         bool   // it has a plan; the bytes are 0 if not
	DeviceBytes  uint64 // which it shares with the other plans
	StagingBytes uint64 // pinned, and shared likewise
	Builds       uint64
	Runs         uint64
}

func (o *ExecutorOptions) check() error {
	if len(o.Buckets) == 0 || o.TensorCount < 0 {
		return fail(ErrInvalidArgument, "an executor needs a bucket, and a TensorCount that is not negative")
	}
	for i, shape := range o.Buckets {
		if len(shape) != len(o.Buckets[0]) {
			return fail(ErrInvalidArgument, "bucket %d has %d dimensions, and bucket 0 has %d", i, len(shape), len(o.Buckets[0]))
		}
	}
	return nil
}

// NewExecutor takes the staging memory of the largest bucket, and builds no plan. It may wait for the
// device. After a failure the model is not destroyed.
func (p *Provider) NewExecutor(model Model, options ExecutorOptions) (*Executor, error) {
	if model == nil {
		return nil, fail(ErrInvalidArgument, "the model is nil")
	}
	if err := options.check(); err != nil {
		return nil, err
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	shapes := slices.Concat(options.Buckets...)
	pool, poolLife := options.Pinned.parts()
	self := &hosted{Model: model, rank: len(options.Buckets[0]), tensorCount: options.TensorCount}
	chosen := C.gov_executor_options{
		flags:             flagIf(options.NoEviction, C.GOV_EXECUTOR_NO_EVICTION),
		buckets:           (*C.int64_t)(pinned(&pinner, shapes)),
		bucket_count:      C.uint32_t(len(options.Buckets)),
		rank:              C.uint32_t(self.rank),
		tensor_count:      C.uint64_t(options.TensorCount),
		pinned:            pool,
		layout_effort:     C.uint64_t(options.LayoutEffort),
		tag:               C.gov_tag(options.Tag),
		eviction_priority: C.int32_t(options.EvictionPriority),
	}
	chosen.struct_size = structSize(&chosen)
	handle, err := self.create(p, &chosen, poolLife)
	if err != nil {
		return nil, err
	}
	return adoptExecutor(handle, newRunner(handle, self, shapes)), nil
}

func adoptExecutor(handle *C.gov_executor, runner *runner) *Executor {
	life := newLifetime("executor", func() { C.gov_executor_release(handle) })
	return &Executor{handle, life, &Stream{handle: C.gov_executor_stream(handle), life: life, builtin: true}, runner}
}

// Stream gives the stream that graphs are launched on, to join behind other work. It closes when the
// executor does.
func (x *Executor) Stream() *Stream { return x.stream }

// BucketCount gives the number of buckets.
func (x *Executor) BucketCount() int { return len(x.runner.model.graphs) }

// Choose finds the bucket that holds the sizes in every dimension: the least by the product of its
// dimensions, and of equals the first.
func (x *Executor) Choose(sizes []int64) (bucket int, err error) {
	if err := x.runner.checkRank(sizes); err != nil {
		return 0, err
	}
	var chosen C.uint32_t
	err = call(func(e *C.gov_error) C.gov_status {
		return C.gov_executor_choose(x.handle, (*C.int64_t)(&sizes[0]), &chosen, e)
	}, x.life)
	return int(chosen), err
}

func (x *Executor) callOn(bucket int, function func(C.uint32_t, *C.gov_error) C.gov_status) error {
	if bucket < 0 || bucket > math.MaxUint32 {
		return fail(ErrInvalidArgument, "there is no bucket %d", bucket)
	}
	return call(func(e *C.gov_error) C.gov_status { return function(C.uint32_t(bucket), e) }, x.life)
}

// Prepare builds a bucket's plan ahead of time, unless it is warm. Its memory is a claim, which may
// wait up to DefaultTimeout. After a failure everything is as before.
func (x *Executor) Prepare(bucket int) error {
	return x.callOn(bucket, func(b C.uint32_t, e *C.gov_error) C.gov_status { return C.gov_executor_prepare(x.handle, b, e) })
}

// Evict drops a bucket's plan, if it has one.
func (x *Executor) Evict(bucket int) error {
	return x.callOn(bucket, func(b C.uint32_t, e *C.gov_error) C.gov_status { return C.gov_executor_evict(x.handle, b, e) })
}

// Describe describes a bucket and its plan.
func (x *Executor) Describe(bucket int) (PlanInfo, error) {
	var info C.gov_plan_info
	info.struct_size = structSize(&info)
	err := x.callOn(bucket, func(b C.uint32_t, e *C.gov_error) C.gov_status {
		return C.gov_executor_describe(x.handle, b, &info, e)
	})
	if err != nil {
		return PlanInfo{}, err
	}
	return PlanInfo{
		Shape:        slices.Clone(x.runner.shape(bucket)),
		Warm:         info.warm != 0,
		DeviceBytes:  uint64(info.device_bytes),
		StagingBytes: uint64(info.staging_bytes),
		Builds:       uint64(info.builds),
		Runs:         uint64(info.runs),
	}, nil
}

// Clone gives another reference to the same executor, to be closed separately.
func (x *Executor) Clone() (clone *Executor, err error) {
	err = x.life.with(func() {
		C.gov_executor_retain(x.handle)
		clone = adoptExecutor(x.handle, x.runner)
	})
	return clone, err
}

// Close drops this reference, and always gives nil. The last one drops every plan and destroys the
// model, once any run has ended.
func (x *Executor) Close() error {
	x.life.close()
	return nil
}
