//! The allocation behind a typed buffer, and the three ways that it ends.

use crate::buffer::or_null;
use crate::status::call;
use crate::{Error, Placement, Pod, Provider, RawBuffer, Result, Stream};

pub(crate) fn bytes_of<T>(len: usize) -> Result<usize> {
    let size = size_of::<T>();
    len.checked_mul(size).ok_or_else(|| {
        Error::invalid(format!("the byte count of {len} elements of {size} bytes overflows"))
    })
}

/// Which kind of provider a typed buffer needs.
#[derive(Clone, Copy)]
pub(crate) enum Memory {
    Device,
    Pinned,
}

impl Memory {
    pub(crate) fn at<'a>(self, place: impl Into<Placement<'a>>) -> Result<Placement<'a>> {
        let place = place.into();
        match (self, place.provider.is_pinned()) {
            (Self::Device, true) => {
                Err(Error::invalid("a pinned provider serves PinnedBuffer, not DeviceBuffer"))
            }
            (Self::Pinned, false) => {
                Err(Error::invalid("a PinnedBuffer needs a provider made with `pinned`"))
            }
            _ => Ok(place),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Owned {
    pub(crate) raw: RawBuffer,
    /// In elements, which may have no size.
    pub(crate) len: usize,
    pub(crate) provider: Provider,
    pub(crate) stream: Option<Stream>,
    live: bool,
}

impl Owned {
    pub(crate) fn uninit<T: Pod>(place: Placement<'_>, len: usize) -> Result<Self> {
        let bytes = bytes_of::<T>(len)?;
        let raw = place.provider.allocate(bytes, align_of::<T>(), place.stream, place.tag)?;
        Ok(Self::new(place, raw, len))
    }

    pub(crate) fn zeroed<T: Pod>(place: Placement<'_>, len: usize) -> Result<Self> {
        let (provider, stream, tag) = (place.provider.as_raw(), or_null(place.stream), place.tag.0);
        let (size, align) = (size_of::<T>(), align_of::<T>());
        // SAFETY: the handles are live, and it writes the buffer.
        let raw = unsafe {
            RawBuffer::written_by(|out| {
                call!(gov_provider_allocate_zeroed(provider, len, size, align, stream, tag, out))
            })
        }?;
        Ok(Self::new(place, raw, len))
    }

    pub(crate) fn from_slice<T: Pod>(place: Placement<'_>, data: &[T]) -> Result<Self> {
        let (provider, stream, tag) = (place.provider.as_raw(), or_null(place.stream), place.tag.0);
        let (from, len, size, align) =
            (data.as_ptr().cast(), data.len(), size_of::<T>(), align_of::<T>());
        // SAFETY: as above, and it has read `data` when it returns.
        let raw = unsafe {
            RawBuffer::written_by(|out| {
                call!(gov_provider_allocate_from_host(
                    provider, from, len, size, align, stream, tag, out
                ))
            })
        }?;
        Ok(Self::new(place, raw, len))
    }

    fn new(place: Placement<'_>, raw: RawBuffer, len: usize) -> Self {
        let (provider, stream) = (place.provider.clone(), place.stream.cloned());
        Self { raw, len, provider, stream, live: true }
    }

    /// How many `U` it holds, if they fit exactly.
    pub(crate) fn len_as<U>(&self) -> Option<usize> {
        let aligned = self.raw.address().is_multiple_of(align_of::<U>() as u64);
        let len = self.raw.bytes().checked_div(size_of::<U>())?;
        (aligned && len * size_of::<U>() == self.raw.bytes()).then_some(len)
    }

    /// Until the allocating stream gets there, the memory is uninitialised or another buffer's.
    pub(crate) fn order_before(&self, user: &Stream) -> Result<()> {
        user.follow(self.stream.as_ref())
    }

    /// Frees without waiting. If that fails, the ordinary drop takes the buffer.
    pub(crate) fn free(mut self, stream: Option<&Stream>) -> Result<()> {
        self.provider.deallocate(&self.raw, stream)?;
        self.live = false;
        Ok(())
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // The wait is refused in a capture. Every use by safe code is recorded, so a deferred free
        // is as safe; and if that fails too, the memory leaks.
        if self.live && self.provider.deallocate_sync(&self.raw).is_err() {
            let _ = self.provider.deallocate(&self.raw, None);
        }
    }
}
