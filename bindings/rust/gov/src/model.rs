//! The host's side of `plan.h`.

use crate::callback::{answer, drop_box, FirstPanic};
use crate::status::{call, sized};
use crate::{sys, Provider, Result, Stream};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

/// What a plan does with a tensor.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(u32)]
#[non_exhaustive]
pub enum Role {
    /// Only gives it room.
    #[default]
    Scratch = sys::GOV_PLAN_SCRATCH,
    /// Uploads it, so it is live from the start.
    Input = sys::GOV_PLAN_INPUT,
    /// Downloads it, so it is live to the end.
    Output = sys::GOV_PLAN_OUTPUT,
}

/// One of a model's tensors, in one bucket.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PlanTensor {
    /// What the plan does with it.
    pub role: Role,
    /// Its size.
    pub bytes: u64,
    /// The model's steps in which it is live.
    pub steps: Range<u64>,
    /// A power of two up to 2 MiB; 256 at least is given.
    pub align: u64,
}

impl PlanTensor {
    /// One with the least alignment.
    pub fn new(role: Role, bytes: u64, steps: Range<u64>) -> Self {
        Self { role, bytes, steps, align: 0 }
    }
}

/// The work that an [`Executor`](crate::Executor) replays. An error from a method reaches the
/// caller, and a panic becomes a `CALLBACK` error.
///
/// # Safety
/// Safe code can run the work at any time, with any sizes in the bucket and any inputs. The work must
/// - write every byte of each output, the padding included;
/// - touch only tensors that are live, and memory that stays good for as long as the model does;
/// - not write memory that a reference points to, such as a [`PinnedBuffer`](crate::PinnedBuffer)'s.
///
/// No clone of [`Capture::stream`] may outlive `enqueue`, nor any buffer or region made on it.
pub unsafe trait Model: Send + 'static {
    /// How many tensors it has, in every bucket.
    fn tensor_count(&self) -> usize;

    /// Fills in the tensors for a bucket's shape. Called for each when the executor is made.
    fn describe(&mut self, shape: &[i64], tensors: &mut [PlanTensor]) -> Result<()>;

    /// Queues the work, each time a plan is built, with the device's primary context current.
    fn enqueue(&mut self, capture: &Capture<'_>) -> Result<()>;
}

/// What a model queues its work with.
pub struct Capture<'a> {
    /// The bucket's index.
    pub bucket: usize,
    /// The bucket's shape.
    pub shape: &'a [i64],
    /// The stream that is being captured. Waiting for it, or joining it behind other work, breaks
    /// the capture.
    pub stream: &'a Stream,
    /// Each tensor's address on the device.
    pub tensors: &'a [u64],
    /// The address on the device of each run's real sizes, an `i64` a dimension.
    pub sizes: u64,
    steps: &'a RefCell<Steps>,
    panic: &'a Arc<FirstPanic>,
}

/// A plan's host functions. Its graph points to each.
type Steps = Vec<Arc<dyn Send + Sync>>;

struct Step<F> {
    function: F,
    panic: Arc<FirstPanic>,
}

impl Capture<'_> {
    /// Queues a host function that every launch calls. If it panics, the later ones are skipped and
    /// the launch gives a `CALLBACK` error.
    pub fn launch_host<F: Fn() + Send + Sync + 'static>(&self, function: F) -> Result<()> {
        let step = Arc::new(Step { function, panic: Arc::clone(self.panic) });
        let context = Arc::as_ptr(&step).cast_mut().cast();
        self.steps.borrow_mut().push(step);
        // SAFETY: the handle is live, and the step is kept until its graph has gone.
        unsafe { call!(gov_stream_launch_host(self.stream.as_raw(), Some(replay::<F>), context)) }
    }
}

unsafe extern "C" fn replay<F: Fn()>(step: *mut c_void) {
    // SAFETY: it is the step from `launch_host`.
    let step = unsafe { &*step.cast::<Step<F>>() };
    // After a panic, what it would read may never have been written.
    if !step.panic.has_come() {
        step.panic.catch(&step.function);
    }
}

/// What gov's table calls `self`. gov makes one call at a time.
pub(crate) struct Hosted<M> {
    /// By bucket. They go before the model, whose memory they may point to.
    pub(crate) steps: BTreeMap<u32, RefCell<Steps>>,
    pub(crate) model: M,
    pub(crate) provider: Provider,
    pub(crate) rank: usize,
    pub(crate) tensor_count: usize,
    pub(crate) panic: Arc<FirstPanic>,
}

impl<M: Model> Hosted<M> {
    pub(crate) fn table() -> sys::gov_model_vtable {
        sized!(gov_model_vtable {
            describe: Some(Self::describe),
            enqueue: Some(Self::enqueue),
            destroy: Some(drop_box::<Self>),
        })
    }

    unsafe extern "C" fn describe(
        this: *mut c_void,
        shape: *const i64,
        out: *mut sys::gov_plan_tensor,
        count: u64,
        error: *mut sys::gov_error,
    ) -> sys::gov_status {
        // SAFETY: gov passes the box, a shape of the rank, and room for `count` tensors.
        unsafe {
            let this = &mut *this.cast::<Self>();
            answer(error, || {
                let mut tensors = vec![PlanTensor::default(); count as usize];
                this.model.describe(slice::from_raw_parts(shape, this.rank), &mut tensors)?;
                for (index, PlanTensor { role, bytes, steps, align }) in (0..).zip(tensors) {
                    let (begin, end, role) = (steps.start, steps.end, role as u32);
                    let raw = sys::gov_plan_tensor { bytes, align, begin, end, role, reserved: 0 };
                    out.add(index).write(raw);
                }
                Ok(())
            })
        }
    }

    unsafe extern "C" fn enqueue(
        this: *mut c_void,
        capture: *const sys::gov_plan_capture,
        error: *mut sys::gov_error,
    ) -> sys::gov_status {
        // SAFETY: gov passes the box, and a capture whose pointers are good during the call.
        unsafe {
            let (this, capture) = (&mut *this.cast::<Self>(), &*capture);
            answer(error, || {
                // A bucket is built only when it has no graph, so nothing points to its old steps.
                let steps = this.steps.entry(capture.bucket).or_default();
                steps.take();
                this.model.enqueue(&Capture {
                    bucket: capture.bucket as usize,
                    shape: slice::from_raw_parts(capture.shape, this.rank),
                    stream: &Stream::retain(capture.stream, &this.provider),
                    tensors: slice_of(capture.tensors, this.tensor_count),
                    sizes: capture.sizes,
                    steps,
                    panic: &this.panic,
                })
            })
        }
    }
}

/// # Safety
/// As for `slice::from_raw_parts`, except that an empty array may be null.
pub(crate) unsafe fn slice_of<'a, T>(start: *const T, len: usize) -> &'a [T] {
    match len {
        0 => &[],
        // SAFETY: the caller's promise.
        _ => unsafe { slice::from_raw_parts(start, len) },
    }
}
