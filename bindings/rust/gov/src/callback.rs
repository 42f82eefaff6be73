//! What every function that gov calls back shares.

use crate::{sys, Error, Result, Status};
use std::ffi::c_void;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Runs a user's code. A panic must not unwind into C, so it becomes a `CALLBACK` error.
pub(crate) fn contain<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        let message = format!("the callback panicked: {}", text.unwrap_or("no message"));
        // Dropping the payload can panic too.
        if let Err(again) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            std::mem::forget(again);
        }
        Err(Error::new(Status::CALLBACK, message))
    })
}

/// Runs a callback that gives a status.
///
/// # Safety
/// `out` must be the error that gov passed.
pub(crate) unsafe fn answer(
    out: *mut sys::gov_error,
    body: impl FnOnce() -> Result<()>,
) -> sys::gov_status {
    let Err(error) = contain(body) else { return sys::GOV_OK };
    let raw = error.to_raw();
    // SAFETY: a callback's error is never null.
    unsafe { out.write(raw) };
    raw.status
}

/// Keeps the first panic of a callback that has no way to fail, until someone asks.
#[derive(Debug, Default)]
pub(crate) struct FirstPanic(Mutex<Option<Error>>);

impl FirstPanic {
    pub(crate) fn catch<T>(&self, body: impl FnOnce() -> T) -> Option<T> {
        contain(|| Ok(body())).map_err(|panic| _ = lock(&self.0).get_or_insert(panic)).ok()
    }

    pub(crate) fn has_come(&self) -> bool {
        lock(&self.0).is_some()
    }

    pub(crate) fn check(&self) -> Result<()> {
        lock(&self.0).take().map_or(Ok(()), Err)
    }
}

/// Makes a call that owns a boxed value if it succeeds, and drops the value if it does not.
pub(crate) fn hand_over<T>(value: T, call: impl FnOnce(*mut c_void) -> Result<()>) -> Result<()> {
    let boxed = Box::into_raw(Box::new(value));
    // SAFETY: a failed call keeps no pointer.
    call(boxed.cast()).inspect_err(|_| drop(unsafe { Box::from_raw(boxed) }))
}

/// Ends what [`hand_over`] began. Nobody is left to hear of a panic but the panic hook.
pub(crate) unsafe extern "C" fn drop_box<T>(boxed: *mut c_void) {
    // SAFETY: gov calls this once, with the pointer from `hand_over`.
    let boxed = unsafe { Box::from_raw(boxed.cast::<T>()) };
    let _ = contain(|| {
        drop(boxed);
        Ok(())
    });
}

/// For data that is whole at every point where a panic could come.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
