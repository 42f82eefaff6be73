//! Tags.

use crate::status::{c_string, call};
use crate::{sys, Result};
use std::borrow::Cow;
use std::ffi::CStr;

/// A process-wide name that buffers are counted under.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Tag(pub(crate) sys::gov_tag);

impl Tag {
    /// Untagged.
    pub const NONE: Self = Self(0);

    /// The tag of a name, the same one for the life of the process.
    pub fn intern(name: &str) -> Result<Self> {
        let name = c_string(name, "a tag's name")?;
        let mut tag = 0;
        // SAFETY: the name is terminated, and gov copies it.
        unsafe { call!(gov_tag_intern(name.as_ptr(), &mut tag)) }?;
        Ok(Self(tag))
    }

    /// Its name, if it has one.
    pub fn name(self) -> Option<Cow<'static, str>> {
        sys::load().ok()?;
        // SAFETY: a name is good for the life of the process.
        unsafe {
            let name = sys::gov_tag_name(self.0);
            (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy())
        }
    }
}
