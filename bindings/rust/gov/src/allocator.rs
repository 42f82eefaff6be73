//! Injection.

use crate::callback::{answer, contain, drop_box, hand_over};
use crate::status::{call, sized};
use crate::{sys, Device, Error, Provider, Result};
use std::ffi::c_void;

/// An eager allocator, to take the arena's place. Its methods run with the device's primary context
/// current, and a panic in one becomes a `CALLBACK` error.
///
/// # Safety
/// An address from `allocate` must be of `bytes` bytes on `device`, aligned as asked, usable at
/// once, and touched by nothing else until it goes to `deallocate` or the allocator is dropped. It
/// must be pinned host memory if [`is_pinned`](Self::is_pinned) says so.
pub unsafe trait DeviceAllocator: Send + Sync {
    /// The device that the memory is on.
    fn device(&self) -> Device;

    /// Whether it serves pinned host memory. A pinned provider takes no other, since its buffers are
    /// lent as slices.
    fn is_pinned(&self) -> bool {
        false
    }

    /// Called once for each allocation, with its size and alignment unchanged, 0 included.
    /// An error's status, message and native code reach the caller.
    fn allocate(&self, bytes: usize, align: usize) -> Result<u64>;

    /// Called once for each free, on the provider's own thread, after the work that could touch the
    /// memory. After an error the memory is quarantined.
    ///
    /// # Safety
    /// The three arguments must be those of one call of `allocate`, which nothing uses any more.
    unsafe fn deallocate(&self, address: u64, bytes: usize, align: usize) -> Result<()>;
}

/// The device is asked for beforehand, since the C slot has no way to fail.
struct Injected<A> {
    allocator: A,
    device: Device,
}

impl Provider {
    /// Replaces the arena. It is refused for another device, and once the provider has served
    /// memory; the allocator is then dropped unused, and nothing changes.
    pub fn set_allocator<A: DeviceAllocator + 'static>(&self, allocator: A) -> Result<()> {
        let (device, pinned) = contain(|| Ok((allocator.device(), allocator.is_pinned())))?;
        if self.is_pinned() && !pinned {
            return Err(Error::invalid("a pinned provider needs an allocator that `is_pinned`"));
        }
        let table = sized!(gov_allocator_vtable {
            allocate: Some(allocate::<A>),
            deallocate: Some(deallocate::<A>),
            device: Some(write_device::<A>),
            destroy: Some(drop_box::<Injected<A>>),
        });
        hand_over(Injected { allocator, device }, |this| {
            // SAFETY: the slots take `this` for what it is, and gov copies the table.
            unsafe { call!(gov_provider_set_allocator(self.as_raw(), &table, this)) }
        })
    }
}

unsafe extern "C" fn allocate<A: DeviceAllocator>(
    this: *mut c_void,
    bytes: usize,
    align: usize,
    out: *mut sys::gov_address,
    error: *mut sys::gov_error,
) -> sys::gov_status {
    // SAFETY: gov passes the injected pointer before `destroy`, and two places to write.
    unsafe {
        let allocator = &(*this.cast::<Injected<A>>()).allocator;
        answer(error, || allocator.allocate(bytes, align).map(|address| out.write(address)))
    }
}

unsafe extern "C" fn deallocate<A: DeviceAllocator>(
    this: *mut c_void,
    address: sys::gov_address,
    bytes: usize,
    align: usize,
    error: *mut sys::gov_error,
) -> sys::gov_status {
    // SAFETY: as above, and gov hands each allocation back once, after its last use.
    unsafe {
        let allocator = &(*this.cast::<Injected<A>>()).allocator;
        answer(error, || allocator.deallocate(address, bytes, align))
    }
}

unsafe extern "C" fn write_device<A>(this: *mut c_void, out: *mut sys::gov_device) {
    // SAFETY: as above.
    unsafe { out.write((*this.cast::<Injected<A>>()).device.to_raw()) }
}
