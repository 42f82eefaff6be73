package gov

/*
#include <gov/plan.h>
#include <gov/stream.h>

extern gov_status govGoDescribe(uintptr_t, int64_t *, gov_plan_tensor *, gov_error *);
extern gov_status govGoEnqueue(uintptr_t, gov_plan_capture *, gov_error *);
extern void govGoDestroyModel(uintptr_t);

static inline gov_status on_describe(void *self, const int64_t *shape, gov_plan_tensor *tensors,
                                     uint64_t count, gov_error *error) {
  return govGoDescribe((uintptr_t)self, (int64_t *)shape, tensors, error);
}

static inline gov_status on_enqueue(void *self, const gov_plan_capture *capture, gov_error *error) {
  return govGoEnqueue((uintptr_t)self, (gov_plan_capture *)capture, error);
}

static inline void on_destroy_model(void *self) { govGoDestroyModel((uintptr_t)self); }

static inline gov_status create_executor(gov_provider *provider, const gov_executor_options *options,
                                         uintptr_t self, gov_executor **out, gov_error *error) {
  const gov_model_vtable vtable = {sizeof vtable, .describe = on_describe, .enqueue = on_enqueue,
                                   .destroy = on_destroy_model};
  return gov_executor_create(provider, options, &vtable, (void *)self, out, error);
}
*/
import "C"

import (
	"runtime/cgo"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Role is what a plan does with a tensor.
type Role uint32

// The roles of a tensor.
const (
	Scratch Role = C.GOV_PLAN_SCRATCH
	Input   Role = C.GOV_PLAN_INPUT  // live from the start, whatever its Begin
	Output  Role = C.GOV_PLAN_OUTPUT // live to the end, whatever its End
)

// PlanTensor is live for the model's steps Begin <= t < End.
type PlanTensor struct {
	Bytes      uint64
	Align      uint64 // a power of two up to 2 MiB; 256 at least is given
	Begin, End uint64
	Role       Role
}

// Capture is what a model queues its work with. Its slices are the model's to keep.
type Capture struct {
	Bucket  int
	Shape   []int64   // the bucket's
	Stream  *Stream   // which is being captured, and closes when Enqueue returns
	Tensors []Address // on the device
	Sizes   Address   // on the device: the real sizes of each run, an int64 a dimension
}

// Model is the work of an [Executor]. Errors and panics reach the caller as an [Allocator]'s do. It
// may be a [Destroyer]. One that refers to its executor keeps that from being collected.
type Model interface {
	// Describe fills in the tensors for a bucket's shape. NewExecutor calls it for each bucket.
	Describe(shape []int64, tensors []PlanTensor) error

	// Enqueue queues the work on capture.Stream, each time a plan is built. It stays on one thread,
	// which has the device's primary context current. The work must read the real sizes from
	// capture.Sizes. That stream's LaunchHost takes functions, which run at each Launch.
	Enqueue(capture Capture) error
}

// hosted is a model as C holds it.
type hosted struct {
	Model
	rank        int
	tensorCount int
	graphs      []graphFunctions      // one for each bucket
	panicked    atomic.Pointer[Error] // the first host function's that has not been reported
}

// graphFunctions are the host functions in a bucket's graph. C does not say when it evicts that, so
// they live until the bucket is built again or the model is destroyed.
type graphFunctions struct {
	mutex    sync.Mutex
	handles  []cgo.Handle
	panicked *atomic.Pointer[Error]
}

func (g *graphFunctions) keep(function func()) cgo.Handle {
	handle := cgo.NewHandle(func() { g.panicked.CompareAndSwap(nil, protect("a host function", function)) })
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.handles = append(g.handles, handle)
	return handle
}

func (g *graphFunctions) drop() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for _, handle := range g.handles {
		handle.Delete()
	}
	g.handles = nil
}

// create hands the model to C, which destroys it only if this succeeds.
func (m *hosted) create(p *Provider, options *C.gov_executor_options, poolLife *lifetime) (*C.gov_executor, error) {
	m.graphs = make([]graphFunctions, options.bucket_count)
	for i := range m.graphs {
		m.graphs[i].panicked = &m.panicked
	}
	self := cgo.NewHandle(m)
	var handle *C.gov_executor
	err := call(func(e *C.gov_error) C.gov_status {
		return C.create_executor(p.handle, options, C.uintptr_t(self), &handle, e)
	}, p.life, poolLife)
	if err != nil {
		self.Delete()
	}
	return handle, err
}

func hostedOf(self C.uintptr_t) *hosted { return cgo.Handle(self).Value().(*hosted) }

func (m *hosted) copyShape(shape *C.int64_t) []int64 {
	return slices.Clone(unsafe.Slice((*int64)(shape), m.rank))
}

//export govGoDescribe
func govGoDescribe(self C.uintptr_t, shape *C.int64_t, out *C.gov_plan_tensor, e *C.gov_error) C.gov_status {
	m := hostedOf(self)
	return answer("Describe", e, func() error {
		tensors := make([]PlanTensor, m.tensorCount)
		err := m.Describe(m.copyShape(shape), tensors)
		for i, t := range tensors {
			unsafe.Slice(out, m.tensorCount)[i] = C.gov_plan_tensor{bytes: C.uint64_t(t.Bytes), align: C.uint64_t(t.Align),
				begin: C.uint64_t(t.Begin), end: C.uint64_t(t.End), role: C.uint32_t(t.Role)}
		}
		return err
	})
}

//export govGoEnqueue
func govGoEnqueue(self C.uintptr_t, capture *C.gov_plan_capture, e *C.gov_error) C.gov_status {
	m := hostedOf(self)
	graph := &m.graphs[capture.bucket]
	graph.drop()
	C.gov_stream_retain(capture.stream)
	stream := adoptStream(capture.stream)
	stream.builtin, stream.graph = true, graph
	defer stream.life.close()
	return answer("Enqueue", e, func() error {
		return m.Enqueue(Capture{
			Bucket:  int(capture.bucket),
			Shape:   m.copyShape(capture.shape),
			Stream:  stream,
			Tensors: slices.Clone(unsafe.Slice((*Address)(capture.tensors), m.tensorCount)),
			Sizes:   Address(capture.sizes),
		})
	})
}

//export govGoDestroyModel
func govGoDestroyModel(self C.uintptr_t) {
	defer cgo.Handle(self).Delete()
	m := hostedOf(self)
	for i := range m.graphs {
		m.graphs[i].drop()
	}
	destroy(m.Model)
}
