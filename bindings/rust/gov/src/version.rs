//! The version of the ABI.

use crate::{sys, Result};

/// The library's major and minor version.
pub fn abi_version() -> Result<(u16, u16)> {
    sys::load()?;
    // SAFETY: it has no preconditions.
    let version = unsafe { sys::gov_abi_version() };
    Ok(((version >> 16) as u16, version as u16))
}
