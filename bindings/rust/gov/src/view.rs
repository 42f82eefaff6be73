//! The two sides of a batch's entry: borrowed memory of any kind.

use crate::pinned_buffer::Copies;
use crate::{DeviceBuffer, Error, PinnedBuffer, Pod, Region, Result, Stream};
use std::marker::PhantomData;
use std::ops::Range;

/// What a copy must do for the memory's sake.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Duty<'a> {
    /// Come after this stream, which allocated it.
    Device(Option<&'a Stream>),
    /// Leave its completion here.
    Pinned(&'a Copies),
    /// End before the call returns, as the borrow may.
    Slice,
    /// Nothing: the caller vouched for it.
    Foreign,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Span<'a> {
    pub(crate) address: u64,
    pub(crate) len: usize,
    pub(crate) duty: Duty<'a>,
}

impl Span<'_> {
    pub(crate) fn bytes<T>(&self) -> u64 {
        (self.len as u64).saturating_mul(size_of::<T>() as u64)
    }

    fn part<T>(self, range: Range<usize>) -> Result<Self> {
        if range.start > range.end || range.end > self.len {
            return Err(Error::invalid(format!("{range:?} is not within {} elements", self.len)));
        }
        let address = self.address + (range.start * size_of::<T>()) as u64;
        Ok(Self { address, len: range.len(), ..self })
    }
}

/// Memory that a batch reads: a reference to a buffer, a region or a slice, or part of one.
#[derive(Debug, Clone, Copy)]
pub struct Source<'a, T>(pub(crate) Span<'a>, PhantomData<&'a [T]>);

/// Memory that a batch writes: a `&mut` to a buffer, a region or a slice, or part of one.
#[derive(Debug)]
pub struct Destination<'a, T>(pub(crate) Span<'a>, PhantomData<&'a mut [T]>);

impl<T: Pod> Source<'_, T> {
    /// Another runtime's memory.
    ///
    /// # Safety
    /// It must hold `len` initialised elements until every copy from it has run.
    pub unsafe fn from_raw(address: u64, len: usize) -> Self {
        Self(Span { address, len, duty: Duty::Foreign }, PhantomData)
    }

    /// Some of its elements.
    pub fn slice(self, range: Range<usize>) -> Result<Self> {
        Ok(Self(self.0.part::<T>(range)?, PhantomData))
    }
}

impl<T: Pod> Destination<'_, T> {
    /// Another runtime's memory.
    ///
    /// # Safety
    /// It must have room for `len` elements, with no reference to them, until every copy to it
    /// has run.
    pub unsafe fn from_raw(address: u64, len: usize) -> Self {
        Self(Span { address, len, duty: Duty::Foreign }, PhantomData)
    }

    /// Some of its elements.
    pub fn slice(self, range: Range<usize>) -> Result<Self> {
        Ok(Self(self.0.part::<T>(range)?, PhantomData))
    }

    /// The elements before `middle` and the rest, so that several entries can write one buffer.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        let head = Self(self.0.part::<T>(0..middle)?, PhantomData);
        Ok((head, Self(self.0.part::<T>(middle..self.0.len)?, PhantomData)))
    }
}

impl<'a, T: Pod> From<&'a DeviceBuffer<T>> for Source<'a, T> {
    fn from(buffer: &'a DeviceBuffer<T>) -> Self {
        let duty = Duty::Device(buffer.stream());
        Self(Span { address: buffer.address(), len: buffer.len(), duty }, PhantomData)
    }
}

impl<'a, T: Pod> From<&'a mut DeviceBuffer<T>> for Destination<'a, T> {
    fn from(buffer: &'a mut DeviceBuffer<T>) -> Self {
        Self(Source::from(&*buffer).0, PhantomData)
    }
}

impl<'a, T: Pod> From<&'a Region<T>> for Source<'a, T> {
    fn from(region: &'a Region<T>) -> Self {
        let duty = Duty::Device(region.stream());
        Self(Span { address: region.address(), len: region.len(), duty }, PhantomData)
    }
}

impl<'a, T: Pod> From<&'a mut Region<T>> for Destination<'a, T> {
    fn from(region: &'a mut Region<T>) -> Self {
        Self(Source::from(&*region).0, PhantomData)
    }
}

impl<'a, T: Pod> From<&'a PinnedBuffer<T>> for Source<'a, T> {
    fn from(buffer: &'a PinnedBuffer<T>) -> Self {
        let duty = Duty::Pinned(&buffer.in_flight.reads);
        Self(Span { address: buffer.address(), len: buffer.len(), duty }, PhantomData)
    }
}

impl<'a, T: Pod> From<&'a mut PinnedBuffer<T>> for Destination<'a, T> {
    fn from(buffer: &'a mut PinnedBuffer<T>) -> Self {
        let duty = Duty::Pinned(&buffer.in_flight.writes);
        Self(Span { address: buffer.address(), len: buffer.len(), duty }, PhantomData)
    }
}

impl<'a, T: Pod> From<&'a [T]> for Source<'a, T> {
    fn from(slice: &'a [T]) -> Self {
        let address = slice.as_ptr().expose_provenance() as u64;
        Self(Span { address, len: slice.len(), duty: Duty::Slice }, PhantomData)
    }
}

impl<'a, T: Pod> From<&'a mut [T]> for Destination<'a, T> {
    fn from(slice: &'a mut [T]) -> Self {
        let address = slice.as_mut_ptr().expose_provenance() as u64;
        Self(Span { address, len: slice.len(), duty: Duty::Slice }, PhantomData)
    }
}
