//! The example's allocator, with a log and planted faults.

use crate::eager::Eager;
use gov::{Device, DeviceAllocator, Error, Result, Status};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

#[derive(Debug, Clone, Default)]
pub struct Log {
    pub allocated: Vec<(u64, usize, usize)>,
    pub released: Vec<(u64, usize, usize)>,
    pub releasing_thread: Option<ThreadId>,
    pub drops: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    ClaimDevice(Device),
    ClaimPinned,
    RefuseAtLength,
    RefuseRelease,
    PanicIn(&'static str),
}

pub struct Spy {
    eager: Eager,
    fault: Fault,
    log: Arc<Mutex<Log>>,
}

impl Spy {
    /// Gives the allocator, and a function that reads its log.
    pub fn new(fault: Fault) -> (Self, impl Fn() -> Log) {
        let log = Arc::<Mutex<Log>>::default();
        let spy = Self { eager: Eager::new(super::device()).unwrap(), fault, log: log.clone() };
        (spy, move || log.lock().unwrap().clone())
    }

    fn enter(&self, method: &'static str) {
        assert!(self.fault != Fault::PanicIn(method), "planted in {method}");
    }
}

// SAFETY: the memory is Eager's. cuMemAlloc serves whichever device gov has made current.
unsafe impl DeviceAllocator for Spy {
    fn device(&self) -> Device {
        self.enter("device");
        match self.fault {
            Fault::ClaimDevice(device) => device,
            _ => self.eager.device(),
        }
    }

    fn is_pinned(&self) -> bool {
        self.fault == Fault::ClaimPinned && self.eager.device() == Device::Host
    }

    fn allocate(&self, bytes: usize, align: usize) -> Result<u64> {
        self.enter("allocate");
        if self.fault == Fault::RefuseAtLength {
            return Err(Error::new(Status::BUSY, "é".repeat(600)).with_native_code(42));
        }
        let address = self.eager.allocate(bytes, align)?;
        self.log.lock().unwrap().allocated.push((address, bytes, align));
        Ok(address)
    }

    unsafe fn deallocate(&self, address: u64, bytes: usize, align: usize) -> Result<()> {
        self.enter("deallocate");
        if self.fault == Fault::RefuseRelease {
            return Err(Error::new(Status::DRIVER, "it is stuck"));
        }
        let mut log = self.log.lock().unwrap();
        log.released.push((address, bytes, align));
        log.releasing_thread = Some(thread::current().id());
        // SAFETY: the caller's promise.
        unsafe { self.eager.deallocate(address, bytes, align) }
    }
}

impl Drop for Spy {
    fn drop(&mut self) {
        self.log.lock().unwrap().drops += 1;
        self.enter("drop");
    }
}
