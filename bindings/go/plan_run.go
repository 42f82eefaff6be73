package gov

// #include <gov/plan.h>
import "C"

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

// runner is an executor's one run at a time. It has room for all that C reads and writes, which would
// otherwise escape to the heap in each run.
type runner struct {
	handle *C.gov_executor
	model  *hosted
	shapes []int64 // the buckets', one after another

	turn    sync.Mutex    // held for a whole run
	ended   atomic.Uint64 // the runs so far, which tells a Run that has been kept too long
	using   sync.Mutex    // held for a launch, so that a run cannot end under one
	sizes   []int64
	run     *C.gov_run
	details *C.gov_error
}

func newRunner(handle *C.gov_executor, model *hosted, shapes []int64) *runner {
	return &runner{handle: handle, model: model, shapes: shapes,
		sizes: make([]int64, model.rank), run: new(C.gov_run), details: new(C.gov_error)}
}

func (r *runner) shape(bucket int) []int64 {
	rank := r.model.rank
	return r.shapes[bucket*rank:][:rank:rank]
}

func (r *runner) checkRank(sizes []int64) error {
	if len(sizes) != r.model.rank {
		return fail(ErrInvalidArgument, "there are %d sizes, and the buckets have %d dimensions", len(sizes), r.model.rank)
	}
	return nil
}

func (r *runner) end() {
	r.using.Lock()
	defer r.using.Unlock()
	r.ended.Add(1)
	C.gov_executor_end(r.handle)
}

// Run is a run that has begun. It is good until the function that was given it returns.
type Run struct {
	Bucket int
	Shape  []int64 // the bucket's, which the tensors are laid out for. Do not change it.
	runner *runner
	serial uint64
}

// Run begins a run of the given sizes, building the plan as Prepare does if need be, and gives
// body's error. Body writes the inputs, calls [Run.Launch] and reads the outputs: see [Staging].
// A warm run makes no heap allocation.
func (x *Executor) Run(sizes []int64, body func(Run) error) error {
	r := x.runner
	if err := r.checkRank(sizes); err != nil {
		return err
	}
	if err := x.life.enter(); err != nil {
		return err
	}
	defer x.life.leave()
	if !r.turn.TryLock() {
		return fail(ErrBusy, "the executor is in a run; end that first, or use a second executor")
	}
	defer r.turn.Unlock()
	copy(r.sizes, sizes)
	r.run.struct_size = structSize(r.run)
	if C.gov_executor_begin(r.handle, (*C.int64_t)(&r.sizes[0]), r.run, r.details) != C.GOV_OK {
		return errorFromC(r.details)
	}
	defer r.end()
	bucket := int(r.run.bucket)
	return body(Run{bucket, r.shape(bucket), r, r.ended.Load()})
}

func (run Run) checkOpen() error {
	if run.runner == nil || run.runner.ended.Load() != run.serial {
		return fail(ErrClosed, "the run has ended")
	}
	return nil
}

// Launch uploads the inputs, runs the model, downloads the outputs and waits, which cannot be
// cancelled. It can be called again. A panic in one of the model's host functions is ErrCallback.
func (run Run) Launch() error {
	if err := run.checkOpen(); err != nil {
		return err
	}
	r := run.runner
	// The other launch may be waiting for the host function that this one is made from.
	if !r.using.TryLock() {
		return fail(ErrBusy, "another call is launching or ending the run")
	}
	defer r.using.Unlock()
	if err := run.checkOpen(); err != nil {
		return err
	}
	status := C.gov_executor_launch(r.handle, r.details)
	failure := r.model.panicked.Swap(nil)
	if status != C.GOV_OK {
		return errorFromC(r.details)
	}
	if failure != nil {
		return failure
	}
	return nil
}

// Staging gives the pinned memory of an input or an output, at the bucket's size. Its padding holds
// whatever an earlier run left. The slice must not outlive the run.
func Staging[T Element](run Run, tensor int) ([]T, error) {
	if err := run.checkOpen(); err != nil {
		return nil, err
	}
	r := run.runner
	if tensor < 0 || tensor >= r.model.tensorCount {
		return nil, fail(ErrInvalidArgument, "there is no tensor %d; the model has %d", tensor, r.model.tensorCount)
	}
	described := unsafe.Slice(r.run.tensors, r.model.tensorCount)[tensor]
	if Role(described.role) == Scratch {
		return nil, fail(ErrInvalidArgument, "tensor %d is neither an input nor an output", tensor)
	}
	bytes := uint64(described.bytes)
	if bytes%sizeOf[T]() != 0 {
		return nil, fail(ErrInvalidArgument, "tensor %d's %d bytes are not whole elements of %d", tensor, bytes, sizeOf[T]())
	}
	return UnsafeSlice[T](Address(unsafe.Slice(r.run.host, r.model.tensorCount)[tensor]), int(bytes/sizeOf[T]())), nil
}
