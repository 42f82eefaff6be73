//! Launching kernels with cudarc: a stream is shared in either direction, and
//! [`DeviceBuffer::use_on`](crate::DeviceBuffer::use_on) gives a kernel argument.

use crate::{Device, DevicePtr, Error, Provider, Result, Status, Stream, StreamOptions};
use cudarc::driver::{CudaContext, CudaStream, DeviceRepr};
use std::sync::Arc;

// SAFETY: it is laid out as a CUdeviceptr.
unsafe impl<T> DeviceRepr for DevicePtr<'_, T> {}

fn require_same_context(provider: &Provider, context: &CudaContext) -> Result<()> {
    let (ours, theirs) = (provider.device()?, Device::Cuda(context.ordinal() as u32));
    if ours == theirs && context.is_primary() {
        return Ok(());
    }
    let message = format!("cudarc's context, on {theirs}, is not the primary context of {ours}");
    Err(Error::new(Status::WRONG_DEVICE, message))
}

impl Stream {
    /// This stream as cudarc's.
    ///
    /// # Safety
    /// The result, and whatever cudarc makes on it, must not outlive this stream. The rule on
    /// captures of [`StreamOptions::import`] holds too.
    ///
    /// cudarc does not count a borrowed stream among its context's, and orders the uses of its own
    /// memory, such as a `CudaSlice`, only while it counts one. So its safe calls can race on that
    /// memory, or free it under queued work. If any of it is used both on the result and on another
    /// stream, the default one included, do one of these:
    ///
    /// - Keep a stream from [`CudaContext::new_stream`] alive from before the memory's first use
    ///   until it has been dropped, so that [`CudaContext::is_managing_stream_synchronization`]
    ///   holds. Sharing that very stream with [`StreamOptions::import_cudarc`] needs no such care.
    /// - Order those uses, and the drop, yourself.
    ///
    /// gov's buffers are not affected: [`use_on`](crate::DeviceBuffer::use_on) orders them.
    pub unsafe fn to_cudarc(&self, context: &Arc<CudaContext>) -> Result<Arc<CudaStream>> {
        require_same_context(self.provider(), context)?;
        // SAFETY: it is a stream of that context, and the caller keeps it alive.
        Ok(unsafe { context.wrap_borrowed_stream(self.native() as _) })
    }
}

impl StreamOptions<'_> {
    /// Imports cudarc's stream, and keeps it alive for as long as gov needs it.
    ///
    /// # Safety
    /// The rule on captures of [`import`](Self::import) holds.
    pub unsafe fn import_cudarc(&self, stream: &Arc<CudaStream>) -> Result<Stream> {
        require_same_context(self.provider, stream.context())?;
        // SAFETY: the clone keeps the handle alive; the rest is the caller's promise.
        unsafe { self.import(stream.cu_stream() as u64, Arc::clone(stream)) }
    }
}
