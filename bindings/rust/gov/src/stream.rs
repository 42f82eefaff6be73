//! Streams.

use crate::callback::{drop_box, hand_over};
use crate::status::{call, flag};
use crate::{sys, Provider, Result};
use std::ptr::null_mut;

/// A queue of work that runs in order.
///
/// Dropping the handle that made or imported a stream waits for its work, except in a host function
/// or a capture, where nothing may wait. Clones, borrowed streams and the provider's own streams
/// never wait.
#[derive(Debug)]
pub struct Stream {
    raw: *mut sys::gov_stream,
    provider: Provider,
    waits: bool,
}

// SAFETY: every C function works on any thread. gov itself refuses work on another thread's
// per-thread stream.
unsafe impl Send for Stream {}
// SAFETY: as for Send.
unsafe impl Sync for Stream {}

/// How to make or import a stream; see [`Stream::options`].
#[derive(Debug, Clone)]
#[must_use]
pub struct StreamOptions<'a> {
    pub(crate) provider: &'a Provider,
    no_capture: bool,
    guards_frees: bool,
    announces_captures: bool,
}

impl StreamOptions<'_> {
    /// Promises that the stream is never captured, which makes allocating and freeing faster.
    pub fn no_capture(self) -> Self {
        Self { no_capture: true, ..self }
    }

    /// Promises that the stream is only captured during an [`Announcement`] of its provider. At
    /// other times it is as fast as with [`no_capture`](Self::no_capture).
    pub fn announces_captures(self) -> Self {
        Self { announces_captures: true, ..self }
    }

    /// Makes frees with no stream wait behind this one too.
    pub fn guards_frees(self) -> Self {
        Self { guards_frees: true, ..self }
    }

    /// Makes a non-blocking stream.
    pub fn create(&self) -> Result<Stream> {
        let mut raw = null_mut();
        // SAFETY: the handle is live.
        unsafe { call!(gov_stream_create(self.provider.as_raw(), self.flags(), &mut raw)) }?;
        Ok(Stream { raw, provider: self.provider.clone(), waits: true })
    }

    /// Wraps another runtime's `CUstream`. `owner` is dropped once gov is done with the handle,
    /// which is after the last buffer, completion and clone that refers to the stream. If the last
    /// of those is dropped in a capture or a host function, gov's thread uses the handle some time
    /// later. So `owner` should be the value that keeps the handle alive.
    ///
    /// # Safety
    /// `native` must stay a live stream until `owner` is dropped. No capture may begin or end on it
    /// during a call of gov's that concerns it, or at all with [`no_capture`](Self::no_capture).
    /// What is allocated or grown in a capture is uninitialised until the graph has run.
    pub unsafe fn import<O: Send + 'static>(&self, native: u64, owner: O) -> Result<Stream> {
        let (provider, flags, mut raw) = (self.provider.as_raw(), self.flags(), null_mut());
        hand_over(owner, |owner| {
            // SAFETY: the caller's promise.
            unsafe {
                call!(gov_stream_import(
                    provider,
                    native,
                    flags,
                    Some(drop_box::<O>),
                    owner,
                    &mut raw
                ))
            }
        })?;
        Ok(Stream { raw, provider: self.provider.clone(), waits: true })
    }

    /// Gives the provider's stream for a handle that may be destroyed at any time. It takes no
    /// options.
    ///
    /// # Safety
    /// `native` must be that same live stream during this call, and during each later use of the
    /// result other than a free or a drop. Borrow it again after a capture has begun or ended on it.
    /// The rest is as for [`import`](Self::import).
    pub unsafe fn borrow(&self, native: u64) -> Result<Stream> {
        // SAFETY: the caller's promise.
        unsafe { self.borrow_with(native, self.flags()) }
    }

    /// Gives the provider's stream for a handle, which is imported for good by the first such call.
    ///
    /// # Safety
    /// `native` must outlive the provider. The rest is as for [`import`](Self::import).
    pub unsafe fn borrow_lasting(&self, native: u64) -> Result<Stream> {
        // SAFETY: the caller's promise.
        unsafe { self.borrow_with(native, self.flags() | sys::GOV_STREAM_LASTING) }
    }

    unsafe fn borrow_with(&self, native: u64, flags: u32) -> Result<Stream> {
        let mut raw = null_mut();
        // SAFETY: the caller's promise.
        unsafe { call!(gov_stream_borrow(self.provider.as_raw(), native, flags, &mut raw)) }?;
        Ok(Stream { raw, provider: self.provider.clone(), waits: false })
    }

    fn flags(&self) -> u32 {
        flag(self.no_capture, sys::GOV_STREAM_NO_CAPTURE)
            | flag(self.guards_frees, sys::GOV_STREAM_GUARDS_FREES)
            | flag(self.announces_captures, sys::GOV_STREAM_ANNOUNCES_CAPTURES)
    }
}

impl Stream {
    /// Makes a non-blocking stream.
    pub fn new(provider: &Provider) -> Result<Self> {
        Self::options(provider).create()
    }

    /// Starts on a stream with flags, or an imported one.
    pub fn options(provider: &Provider) -> StreamOptions<'_> {
        StreamOptions {
            provider,
            no_capture: false,
            guards_frees: false,
            announces_captures: false,
        }
    }

    /// The provider that it was made with.
    #[inline]
    pub fn provider(&self) -> &Provider {
        &self.provider
    }

    /// The C handle, with no new reference.
    #[inline]
    pub fn as_raw(&self) -> *mut sys::gov_stream {
        self.raw
    }

    /// The `CUstream` to give to another runtime, good while the stream is.
    pub fn native(&self) -> u64 {
        // SAFETY: the handle is live.
        unsafe { sys::gov_stream_native(self.raw) }
    }

    /// Orders later work on this stream behind the work queued so far on `behind`.
    pub fn join(&self, behind: &Stream) -> Result<()> {
        // SAFETY: the handles are live.
        unsafe { call!(gov_stream_join(self.raw, behind.raw)) }
    }

    /// Joins behind the stream that some memory was allocated on, if that is another.
    pub(crate) fn follow(&self, allocating: Option<&Stream>) -> Result<()> {
        allocating.filter(|&own| own != self).map_or(Ok(()), |own| self.join(own))
    }

    /// Waits for the work queued so far.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is live.
        unsafe { call!(gov_stream_synchronize(self.raw)) }
    }

    /// Drops the handle without waiting. Queued work still runs.
    pub fn release(mut self) {
        self.waits = false;
    }

    /// # Safety
    /// `raw` must be a live stream of `provider`.
    pub(crate) unsafe fn retain(raw: *mut sys::gov_stream, provider: &Provider) -> Self {
        // SAFETY: the caller's promise.
        unsafe { sys::gov_stream_retain(raw) };
        Self { raw, provider: provider.clone(), waits: false }
    }
}

/// Tells a provider that a capture may be under way, until it is dropped.
#[derive(Debug)]
#[must_use = "dropping it ends the announcement"]
pub struct Announcement<'a>(&'a Provider);

impl Drop for Announcement<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is live. A refusal, as in a host function, only leaves gov cautious.
        let _ = unsafe { call!(gov_provider_end_capture(self.0.as_raw())) };
    }
}

impl Provider {
    /// Announces a capture on any stream. Meanwhile gov looks for captures on the streams that
    /// announce them, and never waits for the whole device.
    pub fn announce_capture(&self) -> Result<Announcement<'_>> {
        // SAFETY: the handle is live.
        unsafe { call!(gov_provider_begin_capture(self.as_raw())) }?;
        Ok(Announcement(self))
    }

    /// The provider's own stream for kernels.
    pub fn compute_stream(&self) -> Stream {
        // SAFETY: it lives as long as the provider.
        unsafe { Stream::retain(sys::gov_provider_compute_stream(self.as_raw()), self) }
    }

    /// The provider's own stream for copies.
    pub fn copy_stream(&self) -> Stream {
        // SAFETY: it lives as long as the provider.
        unsafe { Stream::retain(sys::gov_provider_copy_stream(self.as_raw()), self) }
    }
}

impl Clone for Stream {
    fn clone(&self) -> Self {
        // SAFETY: the handle is live.
        unsafe { Self::retain(self.raw, &self.provider) }
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl Eq for Stream {}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.waits {
            // No memory depends on this wait, so a refusal is harmless.
            let _ = self.synchronize();
        }
        // SAFETY: this handle owns one reference.
        unsafe { sys::gov_stream_release(self.raw) }
    }
}
