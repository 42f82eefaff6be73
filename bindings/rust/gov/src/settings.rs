//! Settings.

use crate::report::take_text;
use crate::status::{c_string, call};
use crate::{Provider, Result};

impl Provider {
    /// Applies all of a string such as `"limit=8GiB, trace=run.csv"`, or none of it.
    pub fn configure(&self, settings: &str) -> Result<()> {
        let settings = c_string(settings, "a setting")?;
        // SAFETY: the handle is live, and the text is terminated.
        unsafe { call!(gov_provider_configure(self.as_raw(), settings.as_ptr())) }
    }

    /// Every setting, in a form that [`configure`](Self::configure) takes. A byte of a path that is
    /// not UTF-8 becomes U+FFFD.
    pub fn settings(&self) -> Result<String> {
        // SAFETY: the handle is live, and the text is ours to free.
        unsafe { take_text(|out| call!(gov_provider_settings(self.as_raw(), out))) }
            .map(Option::unwrap_or_default)
    }
}
