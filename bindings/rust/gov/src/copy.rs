//! Single copies and fills of raw buffers. gov checks each range, and records the use.

use crate::status::call;
use crate::{Device, RawBuffer, Result, Stream};

impl Stream {
    /// Queues a copy from the host to an offset in a buffer.
    ///
    /// # Safety
    /// As for [`fill_raw`](Self::fill_raw), and `from` must stay readable until the copy has run.
    pub unsafe fn upload_raw(
        &self,
        to: &RawBuffer,
        offset: usize,
        from: *const u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(gov_stream_upload(self.as_raw(), &to.0, offset as u64, from.cast(), bytes as u64))
        }
    }

    /// Queues a copy from an offset in a buffer to the host.
    ///
    /// # Safety
    /// As for [`fill_raw`](Self::fill_raw), and `to` must stay writable and untouched until the
    /// copy has run. Uninitialised bytes stay so.
    pub unsafe fn download_raw(
        &self,
        to: *mut u8,
        from: &RawBuffer,
        offset: usize,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(gov_stream_download(
                self.as_raw(),
                to.cast(),
                &from.0,
                offset as u64,
                bytes as u64
            ))
        }
    }

    /// Queues a copy between two ranges that do not overlap.
    ///
    /// # Safety
    /// As for [`fill_raw`](Self::fill_raw), for both buffers.
    pub unsafe fn copy_raw(
        &self,
        to: &RawBuffer,
        to_offset: usize,
        from: &RawBuffer,
        from_offset: usize,
        bytes: usize,
    ) -> Result<()> {
        let (to_offset, from_offset) = (to_offset as u64, from_offset as u64);
        // SAFETY: the caller's promise.
        unsafe {
            call!(gov_stream_copy(
                self.as_raw(),
                &to.0,
                to_offset,
                &from.0,
                from_offset,
                bytes as u64
            ))
        }
    }

    /// Queues a copy between addresses on two GPUs, with or without peer access. It records no use.
    ///
    /// # Safety
    /// Both ranges must stay allocated, with no other work on them, until the copy has run.
    pub unsafe fn copy_between_devices(
        &self,
        (to, to_device): (u64, Device),
        (from, from_device): (u64, Device),
        bytes: usize,
    ) -> Result<()> {
        let (target, source, bytes) = (to_device.to_raw(), from_device.to_raw(), bytes as u64);
        // SAFETY: the caller's promise.
        unsafe { call!(gov_copy_between_devices(self.as_raw(), to, &target, from, &source, bytes)) }
    }

    /// Queues the setting of each byte of a range.
    ///
    /// # Safety
    /// The stream must be ordered behind the buffer's allocation, whose memory may still be in use
    /// until then. No other thread may free the buffer during the call.
    pub unsafe fn fill_raw(
        &self,
        to: &RawBuffer,
        offset: usize,
        value: u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(gov_stream_fill(self.as_raw(), &to.0, offset as u64, value, bytes as u64)) }
    }
}
