//! The runs of `plan.h`.

use crate::model::slice_of;
use crate::status::{call, sized};
use crate::{sys, Error, Executor, Pod, Result, Role, Stream};
use std::ptr::{slice_from_raw_parts_mut, with_exposed_provenance_mut};

/// One batch: write the inputs, launch, and read the outputs. Both are laid out for the bucket's
/// shape, and hold what earlier runs left until then. No slice lasts through a launch:
///
/// ```compile_fail,E0502
/// # fn f(mut run: gov::Run) -> gov::Result<u8> {
/// let output = run.output::<u8>(1)?;
/// run.launch()?;
/// Ok(output[0])
/// # }
/// ```
///
/// Dropping it ends the run. Forgetting it leaves the executor `BUSY`.
#[derive(Debug)]
pub struct Run<'a> {
    executor: &'a Executor,
    bucket: usize,
    shape: &'a [i64],
    host: &'a [u64],
    tensors: &'a [sys::gov_plan_tensor],
}

impl Executor {
    /// Begins a run in the smallest bucket that holds `sizes`, building its plan if need be.
    pub fn begin(&self, sizes: &[i64]) -> Result<Run<'_>> {
        let (sizes, mut run) = (self.checked(sizes)?, sized!(gov_run));
        // SAFETY: the sizes are of the rank, and the arrays are good until the run ends.
        unsafe {
            call!(gov_executor_begin(self.raw, sizes, &mut run))?;
            Ok(Run {
                executor: self,
                bucket: run.bucket as usize,
                shape: slice_of(run.shape, self.rank),
                host: slice_of(run.host, self.tensor_count),
                tensors: slice_of(run.tensors, self.tensor_count),
            })
        }
    }
}

impl Run<'_> {
    /// The bucket's index.
    pub fn bucket(&self) -> usize {
        self.bucket
    }

    /// The bucket's shape.
    pub fn shape(&self) -> &[i64] {
        self.shape
    }

    /// An input, by its index among all of the model's tensors.
    pub fn input<T: Pod>(&mut self, tensor: usize) -> Result<&mut [T]> {
        // SAFETY: it is initialised, this is the only run, and no launch is in flight.
        let bytes = unsafe { &mut *self.staging(tensor, Role::Input)? };
        bytemuck::try_cast_slice_mut(bytes).map_err(|_| misfit::<T>(tensor))
    }

    /// An output, by its index among all of the model's tensors.
    pub fn output<T: Pod>(&self, tensor: usize) -> Result<&[T]> {
        // SAFETY: as for an input.
        let bytes = unsafe { &*self.staging(tensor, Role::Output)? };
        bytemuck::try_cast_slice(bytes).map_err(|_| misfit::<T>(tensor))
    }

    /// gov zeroes this memory at first, and a model writes all of each output.
    fn staging(&self, index: usize, role: Role) -> Result<*mut [u8]> {
        match self.tensors.get(index) {
            Some(tensor) if tensor.role == role as u32 => Ok(self.bytes_of(index)),
            _ => Err(Error::invalid(format!("there is no tensor {index} with the role {role:?}"))),
        }
    }

    fn bytes_of(&self, index: usize) -> *mut [u8] {
        let start = with_exposed_provenance_mut(self.host[index] as usize);
        slice_from_raw_parts_mut(start, self.tensors[index].bytes as usize)
    }

    /// Orders the launch behind the work queued so far on `behind`.
    pub fn join(&mut self, behind: &Stream) -> Result<()> {
        // SAFETY: the handles are live, and no capture begins during a run.
        unsafe {
            call!(gov_stream_join(sys::gov_executor_stream(self.executor.raw), behind.as_raw()))
        }
    }

    /// Runs the graph, and waits. It can be called again. After an error the outputs are zeroes.
    pub fn launch(&mut self) -> Result<()> {
        // SAFETY: the handle is live, no slice is lent, and the model vouches for the work.
        let launched = unsafe { call!(gov_executor_launch(self.executor.raw)) };
        let replayed = self.executor.panic.check();
        launched.and(replayed).inspect_err(|_| self.zero_outputs())
    }

    /// Work that was cut short may have left uninitialised bytes, which any later run could lend.
    fn zero_outputs(&mut self) {
        for index in 0..self.tensors.len() {
            if self.tensors[index].role == sys::GOV_PLAN_OUTPUT {
                let bytes = self.bytes_of(index);
                // SAFETY: it is this run's, and the launch has ended or never began.
                unsafe { bytes.cast::<u8>().write_bytes(0, bytes.len()) };
            }
        }
    }
}

#[cold]
fn misfit<T>(tensor: usize) -> Error {
    let name = std::any::type_name::<T>();
    Error::invalid(format!("the size or alignment of tensor {tensor} does not suit {name}"))
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and the run is this one.
        unsafe { sys::gov_executor_end(self.executor.raw) }
    }
}
