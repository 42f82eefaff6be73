//! A stream-ordered allocator: `cuMemAllocAsync`, from the default pool of CUDA device 0.

use gov::{Device, DeviceAllocator, Error, Result, Status, StreamOrderedAllocator};
use libloading::Library;

// As in cuda.h.
const OUT_OF_MEMORY: i32 = 2;
const RELEASE_THRESHOLD: i32 = 4;
const RESERVED_BYTES: i32 = 5;

type Attribute = unsafe extern "C" fn(usize, i32, *mut u64) -> i32;

/// The driver is looked up at run time, so that this builds with no CUDA Toolkit.
pub struct DriverPool {
    pool: usize,
    alloc: unsafe extern "C" fn(*mut u64, usize) -> i32,
    free: unsafe extern "C" fn(u64) -> i32,
    alloc_async: unsafe extern "C" fn(*mut u64, usize, u64) -> i32,
    free_async: unsafe extern "C" fn(u64, u64) -> i32,
    get_attribute: Attribute,
    trim_to: unsafe extern "C" fn(usize, usize) -> i32,
    _library: Library,
}

fn check(code: i32) -> Result<()> {
    let status = match code {
        0 => return Ok(()),
        OUT_OF_MEMORY => Status::OUT_OF_MEMORY,
        _ => Status::DRIVER,
    };
    Err(Error::new(status, format!("the driver gave error {code}")).with_native_code(code))
}

/// The driver aligns to 256, and has no allocation of 0 bytes.
fn size_for(bytes: usize, align: usize) -> Result<usize> {
    if align.is_power_of_two() && align <= 256 {
        return Ok(bytes.max(1));
    }
    let message = format!("alignment {align} is not a power of two up to 256");
    Err(Error::new(Status::INVALID_ARGUMENT, message))
}

impl DriverPool {
    /// Call it after making a provider, which starts the driver. From then on the pool keeps its
    /// idle memory until it is trimmed.
    pub fn new() -> std::result::Result<Self, Box<dyn std::error::Error>> {
        // SAFETY: these are the driver's signatures, and the pointers are to locals.
        unsafe {
            let library = Library::new("libcuda.so.1")?;
            let default_pool: unsafe extern "C" fn(*mut usize, i32) -> i32 =
                *library.get("cuDeviceGetDefaultMemPool")?;
            let set_attribute: Attribute = *library.get("cuMemPoolSetAttribute")?;
            let (mut pool, mut never) = (0, u64::MAX);
            check(default_pool(&mut pool, 0))?;
            check(set_attribute(pool, RELEASE_THRESHOLD, &mut never))?;
            Ok(Self {
                pool,
                alloc: *library.get("cuMemAlloc_v2")?,
                free: *library.get("cuMemFree_v2")?,
                alloc_async: *library.get("cuMemAllocAsync")?,
                free_async: *library.get("cuMemFreeAsync")?,
                get_attribute: *library.get("cuMemPoolGetAttribute")?,
                trim_to: *library.get("cuMemPoolTrimTo")?,
                _library: library,
            })
        }
    }

    fn reserved_bytes(&self) -> Result<usize> {
        let mut bytes = 0;
        // SAFETY: a default pool lives as long as the driver, and the pointer is to a local.
        check(unsafe { (self.get_attribute)(self.pool, RESERVED_BYTES, &mut bytes) })?;
        Ok(bytes as usize)
    }
}

// SAFETY: each address is a fresh allocation. gov makes the context current around each call.
unsafe impl DeviceAllocator for DriverPool {
    fn device(&self) -> Device {
        Device::Cuda(0)
    }

    fn allocate(&self, bytes: usize, align: usize) -> Result<u64> {
        let (size, mut address) = (size_for(bytes, align)?, 0);
        // SAFETY: the pointer is to a local.
        check(unsafe { (self.alloc)(&mut address, size) })?;
        Ok(address)
    }

    unsafe fn deallocate(&self, address: u64, _bytes: usize, _align: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        check(unsafe { (self.free)(address) })
    }

    fn trim_idle(&self, keep_bytes: usize) -> Result<usize> {
        let before = self.reserved_bytes()?;
        // SAFETY: a default pool lives as long as the driver.
        check(unsafe { (self.trim_to)(self.pool, keep_bytes) })?;
        Ok(before.saturating_sub(self.reserved_bytes()?))
    }
}

// SAFETY: the driver keeps the order, and either kind of its frees takes either kind of memory.
unsafe impl StreamOrderedAllocator for DriverPool {
    unsafe fn allocate_on_stream(&self, bytes: usize, align: usize, stream: u64) -> Result<u64> {
        let (size, mut address) = (size_for(bytes, align)?, 0);
        // SAFETY: the caller's promise, and the pointer is to a local.
        check(unsafe { (self.alloc_async)(&mut address, size, stream) })?;
        Ok(address)
    }

    unsafe fn deallocate_on_stream(&self, at: u64, _: usize, _: usize, stream: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        check(unsafe { (self.free_async)(at, stream) })
    }
}
