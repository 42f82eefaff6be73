//! The failure callback of `provider.h`.
//!
//! gov never says when it is done with a callback's context, so the context is only a key here.

use crate::callback::{contain, lock, FirstPanic};
use crate::status::call;
use crate::{sys, Error, Provider, Result};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

struct Listener {
    function: Box<dyn Fn(Error) + Send + Sync>,
    panic: FirstPanic,
}

static LISTENERS: Mutex<BTreeMap<usize, Arc<Listener>>> = Mutex::new(BTreeMap::new());
static NEXT_KEY: AtomicUsize = AtomicUsize::new(0);

/// Keeps a function from [`Provider::on_failure`]. Once this is dropped, no new call of it begins.
#[derive(Debug)]
#[must_use = "dropping the callback removes the function"]
pub struct FailureCallback(usize);

impl FailureCallback {
    /// Gives the function's first panic since the last check, as a `CALLBACK` error.
    pub fn check(&self) -> Result<()> {
        listener(self.0).map_or(Ok(()), |listener| listener.panic.check())
    }
}

impl Drop for FailureCallback {
    fn drop(&mut self) {
        // Dropped after the lock, as the function may own another callback.
        let _listener = lock(&LISTENERS).remove(&self.0);
    }
}

fn listener(key: usize) -> Option<Arc<Listener>> {
    lock(&LISTENERS).get(&key).cloned()
}

unsafe extern "C" fn report(key: *mut c_void, failure: *const sys::gov_error) {
    // The outer one is for the function's own drop, if its callback went meanwhile.
    let _ = contain(|| {
        let Some(listener) = listener(key.addr()) else { return Ok(()) };
        // SAFETY: the failure is good during the call.
        let failure = unsafe { Error::read(failure) };
        listener.panic.catch(|| (listener.function)(failure));
        Ok(())
    });
}

impl Provider {
    /// Sets the function that hears of failures on the provider's own thread, such as a release
    /// that an injected allocator refused. It replaces the one before.
    pub fn on_failure(
        &self,
        function: impl Fn(Error) + Send + Sync + 'static,
    ) -> Result<FailureCallback> {
        let callback = FailureCallback(NEXT_KEY.fetch_add(1, Ordering::Relaxed));
        let listener = Listener { function: Box::new(function), panic: FirstPanic::default() };
        lock(&LISTENERS).insert(callback.0, Arc::new(listener));
        let key = std::ptr::without_provenance_mut(callback.0);
        // SAFETY: the handle is live, and the context is never followed.
        unsafe { call!(gov_provider_set_failure_callback(self.as_raw(), Some(report), key)) }?;
        Ok(callback)
    }
}
