//! Batches.

use crate::pinned_buffer::Copies;
use crate::status::{call, flag, sized};
use crate::view::{Duty, Span};
use crate::{sys, Completion, Destination, Error, Pod, Result, Shape, Source, Stream};
use std::ptr::null_mut;

/// Which way all of a batch's entries go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Direction {
    /// From the host to the device.
    Upload = sys::GOV_DIRECTION_UPLOAD,
    /// From the device to the host.
    Download = sys::GOV_DIRECTION_DOWNLOAD,
    /// From the device to the device.
    Within = sys::GOV_DIRECTION_WITHIN,
}

/// How to copy. Each gives the same bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[non_exhaustive]
pub enum Path {
    /// gov chooses.
    Fastest = sys::GOV_PATH_FASTEST,
    /// One gather kernel.
    Kernel = sys::GOV_PATH_KERNEL,
    /// `cuMemcpyBatchAsync`.
    DriverBatch = sys::GOV_PATH_DRIVER_BATCH,
    /// A copy for each entry.
    Plain = sys::GOV_PATH_PLAIN,
}

/// Many copies for one call, in no particular order. All are checked before any is queued, and an
/// error names the entry. It borrows the memory, and can be run again.
#[derive(Debug)]
pub struct Batch<'a> {
    direction: Direction,
    path: Path,
    pageable: bool,
    has_slice: bool,
    ranges: Vec<sys::gov_range_copy>,
    tensors: Vec<sys::gov_tensor_copy>,
    allocating: Vec<&'a Stream>,
    pinned: Vec<&'a Copies>,
}

// SAFETY: its pointers are to shapes that it borrows, and nothing is run through `&Batch`.
unsafe impl Send for Batch<'_> {}
// SAFETY: as for Send.
unsafe impl Sync for Batch<'_> {}

impl<'a> Batch<'a> {
    /// An empty batch.
    pub fn new(direction: Direction) -> Self {
        Self {
            direction,
            path: Path::Fastest,
            pageable: false,
            has_slice: false,
            ranges: Vec::new(),
            tensors: Vec::new(),
            allocating: Vec::new(),
            pinned: Vec::new(),
        }
    }

    /// Overrides gov's choice of how to copy.
    pub fn path(&mut self, path: Path) -> &mut Self {
        self.path = path;
        self
    }

    /// Lets another runtime's host memory be pageable. A slice does this by itself.
    pub fn pageable(&mut self) -> &mut Self {
        self.pageable = true;
        self
    }

    /// Adds a copy between two sides of the same length.
    pub fn range<T: Pod>(
        &mut self,
        to: impl Into<Destination<'a, T>>,
        from: impl Into<Source<'a, T>>,
    ) -> Result<&mut Self> {
        let (to, from, index) = (to.into().0, from.into().0, self.ranges.len());
        if to.len != from.len {
            let lengths = format!("`to` has {} elements and `from` {}", to.len, from.len);
            return Err(Error::invalid(format!("ranges[{index}]: {lengths}")));
        }
        let bytes = to.bytes::<T>();
        self.ranges.push(sys::gov_range_copy { to: to.address, from: from.address, bytes });
        Ok(self.take_on(bytes, [to, from]))
    }

    /// Adds a copy between two tensors, each of which starts its memory and must fit in it. Their
    /// shapes are compared when the batch is run.
    pub fn tensor<T: Pod, U: Pod>(
        &mut self,
        to: impl Into<Destination<'a, T>>,
        to_shape: Shape<'a>,
        from: impl Into<Source<'a, U>>,
        from_shape: Shape<'a>,
    ) -> Result<&mut Self> {
        let (to, from) = (to.into().0, from.into().0);
        let bytes = self.fit("to", to_shape, to.bytes::<T>())?;
        self.fit("from", from_shape, from.bytes::<U>())?;
        self.tensors.push(sys::gov_tensor_copy {
            to: to_shape.at(to.address),
            from: from_shape.at(from.address),
        });
        Ok(self.take_on(bytes, [to, from]))
    }

    /// gov knows where an allocation ends, but not a slice or a part.
    fn fit(&self, side: &str, shape: Shape<'_>, room: u64) -> Result<u64> {
        let entry = || format!("tensors[{}]: `{side}`", self.tensors.len());
        match shape.bytes() {
            Ok(bytes) if bytes <= room => Ok(bytes),
            Ok(bytes) => {
                Err(Error::invalid(format!("{} needs {bytes} bytes and has {room}", entry())))
            }
            Err(error) => Err(Error::new(error.status(), format!("{}: {error}", entry()))),
        }
    }

    fn take_on(&mut self, bytes: u64, sides: [Span<'a>; 2]) -> &mut Self {
        for side in sides.iter().filter(|_| bytes != 0) {
            match side.duty {
                Duty::Device(Some(new)) if !self.allocating.contains(&new) => {
                    self.allocating.push(new);
                }
                Duty::Pinned(copies) => self.pinned.push(copies),
                Duty::Slice => self.has_slice = true,
                Duty::Device(_) | Duty::Foreign => {}
            }
        }
        self
    }

    /// Orders `stream` behind the allocations, and gives the C struct, which points into `self`.
    fn prepare(&self, stream: &Stream) -> Result<sys::gov_batch> {
        self.allocating.iter().try_for_each(|&own| stream.follow(Some(own)))?;
        Ok(sized!(gov_batch {
            flags: flag(self.pageable || self.has_slice, sys::GOV_BATCH_PAGEABLE),
            direction: self.direction as u32,
            path: self.path as u32,
            ranges: self.ranges.as_ptr(),
            range_count: self.ranges.len() as u64,
            tensors: self.tensors.as_ptr(),
            tensor_count: self.tensors.len() as u64,
        }))
    }
}

impl Stream {
    /// Copies a batch and waits. No copy is in flight when it returns, even after an error.
    pub fn transfer(&self, batch: &mut Batch<'_>) -> Result<()> {
        let raw = batch.prepare(self)?;
        // SAFETY: the batch borrows its memory for longer than the call.
        unsafe { call!(gov_stream_transfer(self.as_raw(), &raw)) }
    }

    /// Queues a batch. Its buffers can be dropped at once. One with a slice in it is copied before
    /// this returns, since the borrow may end then. It is refused in a capture.
    pub fn transfer_async(&self, batch: &mut Batch<'_>) -> Result<Completion> {
        let mut end = Completion { stream: self.clone(), point: 0 };
        if batch.has_slice {
            return self.transfer(batch).map(|()| end);
        }
        // First, as it can run a user's drop, and no panic may come between the copy and its record.
        batch.pinned.iter().for_each(|copies| copies.prune());
        let raw = batch.prepare(self)?;
        // SAFETY: gov keeps its buffers until the copy has run, and pinned ones get the completion.
        unsafe { call!(gov_stream_transfer_async(self.as_raw(), &raw, &mut end.point)) }?;
        batch.pinned.iter().for_each(|copies| copies.add(&end));
        Ok(end)
    }

    /// Queues a batch with no completion, which a capture can take.
    ///
    /// # Safety
    /// Whenever the copies run, the host must leave their memory alone, and slices must be alive.
    /// Pinned buffers do not wait for them.
    pub unsafe fn transfer_untracked(&self, batch: &mut Batch<'_>) -> Result<()> {
        let raw = batch.prepare(self)?;
        // SAFETY: the caller's promise.
        unsafe { call!(gov_stream_transfer_async(self.as_raw(), &raw, null_mut())) }
    }
}
