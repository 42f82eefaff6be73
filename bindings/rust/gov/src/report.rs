//! Reports.

use crate::status::call;
use crate::{sys, Provider, Result};
use std::ffi::{c_char, CStr};
use std::ptr::null_mut;

/// # Safety
/// When it succeeds, `call` must write null, or text for `gov_text_free`.
pub(crate) unsafe fn take_text(
    call: impl FnOnce(*mut *mut c_char) -> Result<()>,
) -> Result<Option<String>> {
    let mut raw = null_mut();
    call(&mut raw)?;
    // SAFETY: the caller's promise.
    unsafe {
        let text = (!raw.is_null()).then(|| CStr::from_ptr(raw).to_string_lossy().into_owned());
        sys::gov_text_free(raw);
        Ok(text)
    }
}

impl Provider {
    /// Where the memory is now, as JSON.
    pub fn report(&self) -> Result<String> {
        self.report_of(sys::GOV_REPORT_NOW).map(Option::unwrap_or_default)
    }

    /// The report as it was at the latest refusal, if there has been one.
    pub fn last_refusal(&self) -> Result<Option<String>> {
        self.report_of(sys::GOV_REPORT_LAST_REFUSAL)
    }

    fn report_of(&self, which: u32) -> Result<Option<String>> {
        // SAFETY: the handle is live, and the text is ours to free.
        unsafe { take_text(|out| call!(gov_provider_report(self.as_raw(), which, out))) }
    }
}
