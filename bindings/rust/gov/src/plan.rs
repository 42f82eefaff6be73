//! Executors.

use crate::callback::{contain, hand_over, FirstPanic};
use crate::model::{slice_of, Hosted};
use crate::status::{call, flag, sized};
use crate::{sys, Error, Model, Provider, Result, Tag};
use std::ptr::null_mut;
use std::sync::Arc;

/// Runs a [`Model`] over batches of varying shape, with no allocation once warm. A clone is another
/// handle. It makes one run or build at a time, and a second gets `BUSY`.
// Its stream is never lent: a capture could begin on it in the middle of the borrower's call.
#[derive(Debug)]
pub struct Executor {
    pub(crate) raw: *mut sys::gov_executor,
    pub(crate) rank: usize,
    pub(crate) tensor_count: usize,
    bucket_count: usize,
    pub(crate) panic: Arc<FirstPanic>,
}

// SAFETY: every C function works on any thread, and one thread at a time gets the model.
unsafe impl Send for Executor {}
// SAFETY: as for Send.
unsafe impl Sync for Executor {}

/// How to make an executor; see [`Executor::options`].
#[derive(Debug, Clone)]
#[must_use]
pub struct ExecutorOptions<'a> {
    provider: &'a Provider,
    pinned: Option<&'a Provider>,
    layout_effort: u64,
    tag: Tag,
    eviction_priority: Option<i32>,
}

/// A bucket and its plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlanInfo<'a> {
    /// The bucket's index.
    pub bucket: usize,
    /// The bucket's shape.
    pub shape: &'a [i64],
    /// Whether it has a plan. The bytes are 0 if not.
    pub warm: bool,
    /// Shared with the other plans.
    pub device_bytes: u64,
    /// Pinned, and shared likewise.
    pub staging_bytes: u64,
    /// How often it has been built.
    pub builds: u64,
    /// How often it has been launched.
    pub runs: u64,
}

impl<'a> ExecutorOptions<'a> {
    /// Takes the memory for inputs and outputs from a pinned provider, and not from a new one.
    pub fn pinned(self, pinned: &'a Provider) -> Self {
        Self { pinned: Some(pinned), ..self }
    }

    /// Sets the [effort](crate::LayoutOptions::effort) for each plan; 0 is a tenth of a second's.
    pub fn layout_effort(self, layout_effort: u64) -> Self {
        Self { layout_effort, ..self }
    }

    /// Counts its memory under `tag`.
    pub fn tagged(self, tag: Tag) -> Self {
        Self { tag, ..self }
    }

    /// Sets its priority as a reclaimer, which is 0. With `None`, other claims evict no plan.
    pub fn eviction_priority(self, eviction_priority: Option<i32>) -> Self {
        Self { eviction_priority, ..self }
    }

    /// Makes the executor, for buckets of one rank. It builds no plan, but may wait for the device.
    pub fn create<M: Model>(&self, buckets: &[impl AsRef<[i64]>], model: M) -> Result<Executor> {
        let shapes: Vec<&[i64]> = buckets.iter().map(AsRef::as_ref).collect();
        let rank = shapes.first().map_or(0, |shape| shape.len());
        if let Some(index) = shapes.iter().position(|shape| shape.len() != rank) {
            return Err(Error::invalid(format!("bucket {index} is not of rank {rank}")));
        }
        let (dimensions, tensor_count) = (shapes.concat(), contain(|| Ok(model.tensor_count()))?);
        let options = sized!(gov_executor_options {
            flags: flag(self.eviction_priority.is_none(), sys::GOV_EXECUTOR_NO_EVICTION),
            buckets: dimensions.as_ptr(),
            bucket_count: narrow(shapes.len(), "the number of buckets")?,
            rank: narrow(rank, "the rank")?,
            tensor_count: tensor_count as u64,
            pinned: self.pinned.map_or(null_mut(), Provider::as_raw),
            layout_effort: self.layout_effort,
            tag: self.tag.0,
            eviction_priority: self.eviction_priority.unwrap_or(0),
        });
        let (provider, panic) = (self.provider.clone(), Arc::<FirstPanic>::default());
        let steps = Default::default();
        let hosted = Hosted { steps, model, provider, rank, tensor_count, panic: panic.clone() };
        let (provider, table, mut raw) = (self.provider.as_raw(), Hosted::<M>::table(), null_mut());
        // SAFETY: the slots take `this` for what it is, and gov copies the table and the shapes.
        hand_over(hosted, |this| unsafe {
            call!(gov_executor_create(provider, &options, &table, this, &mut raw))
        })?;
        Ok(Executor { raw, rank, tensor_count, bucket_count: shapes.len(), panic })
    }
}

fn narrow(number: usize, what: &str) -> Result<u32> {
    number.try_into().map_err(|_| Error::invalid(format!("{what}, {number}, is 2^32 or more")))
}

impl Executor {
    /// Starts on one whose plans are charged to `provider`.
    pub fn options(provider: &Provider) -> ExecutorOptions<'_> {
        let (tag, eviction_priority) = (Tag::NONE, Some(0));
        ExecutorOptions { provider, pinned: None, layout_effort: 0, tag, eviction_priority }
    }

    /// gov takes the number of sizes on trust.
    pub(crate) fn checked(&self, sizes: &[i64]) -> Result<*const i64> {
        if sizes.len() != self.rank {
            let counts = format!("{} sizes, and the rank is {}", sizes.len(), self.rank);
            return Err(Error::invalid(format!("there are {counts}")));
        }
        Ok(sizes.as_ptr())
    }

    /// The smallest bucket that holds `sizes` in every dimension.
    pub fn choose(&self, sizes: &[i64]) -> Result<usize> {
        let (sizes, mut bucket) = (self.checked(sizes)?, 0);
        // SAFETY: the handle is live, and the sizes are of the rank.
        unsafe { call!(gov_executor_choose(self.raw, sizes, &mut bucket)) }?;
        Ok(bucket as usize)
    }

    /// Builds a bucket's plan ahead of time, unless it is warm.
    pub fn prepare(&self, bucket: usize) -> Result<()> {
        let bucket = narrow(bucket, "the bucket")?;
        // SAFETY: the handle is live.
        unsafe { call!(gov_executor_prepare(self.raw, bucket)) }
    }

    /// Drops a bucket's plan, if it has one.
    pub fn evict(&self, bucket: usize) -> Result<()> {
        let bucket = narrow(bucket, "the bucket")?;
        // SAFETY: the handle is live, and gov refuses during a run.
        unsafe { call!(gov_executor_evict(self.raw, bucket)) }
    }

    /// Describes a bucket and its plan.
    pub fn describe(&self, bucket: usize) -> Result<PlanInfo<'_>> {
        let (index, mut info) = (narrow(bucket, "the bucket")?, sized!(gov_plan_info));
        // SAFETY: the handle is live, and the struct has its size.
        unsafe { call!(gov_executor_describe(self.raw, index, &mut info)) }?;
        // SAFETY: the shape is good while the executor is.
        let shape = unsafe { slice_of(info.shape, self.rank) };
        let sys::gov_plan_info { warm, device_bytes, staging_bytes, builds, runs, .. } = info;
        Ok(PlanInfo { bucket, shape, warm: warm != 0, device_bytes, staging_bytes, builds, runs })
    }

    /// The buckets that have a plan.
    pub fn warm(&self) -> Result<Vec<PlanInfo<'_>>> {
        let all = (0..self.bucket_count).map(|bucket| self.describe(bucket));
        all.filter(|info| !matches!(info, Ok(PlanInfo { warm: false, .. }))).collect()
    }
}

impl Clone for Executor {
    fn clone(&self) -> Self {
        // SAFETY: the handle is live.
        unsafe { sys::gov_executor_retain(self.raw) };
        Self { panic: Arc::clone(&self.panic), ..*self }
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        // SAFETY: this handle owns one reference.
        unsafe { sys::gov_executor_release(self.raw) }
    }
}
