//! An eager allocator: `cuMemAlloc` on a GPU, and the system allocator on the host device.

use gov::{Device, DeviceAllocator, Error, Result, Status};
use libloading::Library;
use std::alloc::{GlobalAlloc, Layout, System};

pub struct Eager {
    device: Device,
    cuda: Option<Cuda>,
}

/// The driver is looked up at run time, so that this builds with no CUDA Toolkit.
struct Cuda {
    allocate: unsafe extern "C" fn(*mut u64, usize) -> i32,
    free: unsafe extern "C" fn(u64) -> i32,
    _library: Library,
}

impl Eager {
    pub fn new(device: Device) -> std::result::Result<Self, libloading::Error> {
        if device == Device::Host {
            return Ok(Self { device, cuda: None });
        }
        // SAFETY: these are the driver's signatures.
        let cuda = unsafe {
            let library = Library::new("libcuda.so.1")?;
            let (allocate, free) = (*library.get("cuMemAlloc_v2")?, *library.get("cuMemFree_v2")?);
            Some(Cuda { allocate, free, _library: library })
        };
        Ok(Self { device, cuda })
    }
}

/// Neither allocator takes a size of 0.
fn layout(bytes: usize, align: usize) -> Result<Layout> {
    let layout = Layout::from_size_align(bytes.max(1), align).ok().filter(|_| align <= 256);
    layout.ok_or_else(|| {
        let message = format!("alignment {align} is not a power of two up to 256");
        Error::new(Status::INVALID_ARGUMENT, message)
    })
}

// SAFETY: each address is a fresh allocation. gov makes the context current around each call.
unsafe impl DeviceAllocator for Eager {
    fn device(&self) -> Device {
        self.device
    }

    fn allocate(&self, bytes: usize, align: usize) -> Result<u64> {
        let (layout, mut address, mut code) = (layout(bytes, align)?, 0, 0);
        match &self.cuda {
            // SAFETY: the pointer is to a local.
            Some(cuda) => code = unsafe { (cuda.allocate)(&mut address, layout.size()) },
            // SAFETY: the size is not 0.
            None => address = unsafe { System.alloc(layout) } as u64,
        }
        if code == 0 && address != 0 {
            return Ok(address);
        }
        Err(Error::new(Status::OUT_OF_MEMORY, format!("no memory for {bytes} bytes"))
            .with_native_code(code))
    }

    unsafe fn deallocate(&self, address: u64, bytes: usize, align: usize) -> Result<()> {
        let mut code = 0;
        match &self.cuda {
            // SAFETY: the caller's promise.
            Some(cuda) => code = unsafe { (cuda.free)(address) },
            // SAFETY: the caller's promise.
            None => unsafe { System.dealloc(address as *mut u8, layout(bytes, align)?) },
        }
        match code {
            0 => Ok(()),
            _ => Err(Error::new(Status::DRIVER, "cuMemFree failed").with_native_code(code)),
        }
    }
}
