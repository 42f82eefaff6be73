//! Static layout, which needs no device.

use crate::status::{call, nanoseconds, sized};
use crate::{sys, Result};
use std::time::Duration;

/// `bytes` at a multiple of `align`, live for `begin <= t < end`.
pub type LayoutItem = sys::gov_layout_item;

/// How long to search after the quick answer. The default is not at all.
#[derive(Debug, Clone, Copy, Default)]
#[must_use]
pub struct LayoutOptions {
    effort: u64,
    timeout: Option<Duration>,
}

impl LayoutOptions {
    /// In steps of a nanosecond or two. `u64::MAX` is unlimited.
    pub fn effort(self, effort: u64) -> Self {
        Self { effort, ..self }
    }

    /// Ends the search early, which is no error.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

/// Offsets in one arena, such that no two items that are live at once share a byte.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// One for each item.
    pub offsets: Vec<u64>,
    /// The largest offset + bytes.
    pub arena_bytes: u64,
    /// No layout is smaller, and there may be none this small.
    pub lower_bound_bytes: u64,
    /// As the effort, with no time-out, it gives this layout again.
    pub effort_spent: u64,
}

impl Layout {
    /// Lays the items out, on this thread. An error names the first bad one by its index.
    pub fn compute(items: &[LayoutItem], options: LayoutOptions) -> Result<Self> {
        let options = sized!(gov_layout_options {
            effort: options.effort,
            // To gov, 0 is no time-out.
            timeout_ns: options.timeout.map_or(0, |timeout| nanoseconds(timeout).max(1)),
        });
        let (mut offsets, mut result) = (vec![0; items.len()], sized!(gov_layout_result));
        let out = offsets.as_mut_ptr();
        // SAFETY: both arrays have the length, and the structs their sizes.
        unsafe {
            call!(gov_layout_compute(items.as_ptr(), items.len(), &options, out, &mut result))
        }?;
        let sys::gov_layout_result { arena_bytes, lower_bound_bytes, effort_spent, .. } = result;
        Ok(Self { offsets, arena_bytes, lower_bound_bytes, effort_spent })
    }
}
