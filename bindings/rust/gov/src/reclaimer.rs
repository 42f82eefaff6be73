//! The reclaimers of `budget.h`.

use crate::callback::FirstPanic;
use crate::status::{c_string, call};
use crate::{sys, Budget, Result, Status};
use std::ffi::c_void;
use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::Arc;

struct Offer {
    function: Box<dyn Fn(u64) -> u64 + Send + Sync>,
    panic: FirstPanic,
    withdrawn: AtomicBool,
}

/// The offer leaks unless gov has let go of it.
struct Entry {
    raw: *mut sys::gov_reclaimer,
    offer: ManuallyDrop<Arc<Offer>>,
}

// SAFETY: any thread can remove a reclaimer, and that takes the entry by value.
unsafe impl Send for Entry {}
// SAFETY: as for Send.
unsafe impl Sync for Entry {}

impl Entry {
    /// Gives the entry back if another thread could do it.
    fn remove(self) -> Option<Self> {
        // SAFETY: the handle is live until this succeeds.
        match unsafe { call!(gov_reclaimer_remove(self.raw)) } {
            Ok(()) => {
                drop(ManuallyDrop::into_inner(self.offer));
                None
            }
            Err(error) => (error.status() == Status::WOULD_DEADLOCK).then_some(self),
        }
    }
}

/// Keeps a function from [`Budget::add_reclaimer`].
///
/// Dropping it waits for the function's running calls, so hold no lock that they take. In the
/// function itself or a host function it does not wait, and a new thread drops the function.
#[must_use = "dropping a reclaimer removes it"]
pub struct Reclaimer(Option<Entry>);

impl Reclaimer {
    /// Gives the function's first panic since the last check, as a `CALLBACK` error.
    pub fn check(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |entry| entry.offer.panic.check())
    }
}

impl fmt::Debug for Reclaimer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Reclaimer").finish_non_exhaustive()
    }
}

impl Drop for Reclaimer {
    fn drop(&mut self) {
        let Some(entry) = self.0.take() else { return };
        entry.offer.withdrawn.store(true, Ordering::SeqCst);
        if let Some(entry) = entry.remove() {
            let _ = std::thread::Builder::new().spawn(move || _ = entry.remove());
        }
    }
}

unsafe extern "C" fn ask(offer: *mut c_void, wanted_bytes: u64) -> u64 {
    // SAFETY: the entry keeps the offer until gov has waited for every call.
    let offer = unsafe { &*offer.cast::<Offer>() };
    if offer.withdrawn.load(Ordering::SeqCst) {
        return 0;
    }
    offer.panic.catch(|| (offer.function)(wanted_bytes)).unwrap_or(0)
}

impl Budget {
    /// Offers memory that is charged here. `function` is asked for some bytes, the highest priority
    /// first, and returns how many it gave; a panic counts as none. It runs on claiming threads,
    /// several at once.
    pub fn add_reclaimer(
        &self,
        name: &str,
        priority: i32,
        function: impl Fn(u64) -> u64 + Send + Sync + 'static,
    ) -> Result<Reclaimer> {
        let name = c_string(name, "a reclaimer's name")?;
        let offer = Arc::new(Offer {
            function: Box::new(function),
            panic: FirstPanic::default(),
            withdrawn: AtomicBool::new(false),
        });
        let (this, name, context) = (self.as_raw(), name.as_ptr(), Arc::as_ptr(&offer).cast_mut());
        let mut raw = null_mut();
        // SAFETY: the handle is live, gov copies the name, and `ask` takes the context for an offer.
        unsafe {
            call!(gov_reclaimer_add(this, name, priority, Some(ask), context.cast(), &mut raw))
        }?;
        Ok(Reclaimer(Some(Entry { raw, offer: ManuallyDrop::new(offer) })))
    }
}
