//! The C ABI of gov. The headers in `include/gov` are its reference.
//!
//! It links through pkg-config. With the `dlopen` feature it links nothing, and [`load`] must
//! succeed before any other call.

#[cfg(feature = "dlopen")]
#[macro_use]
mod dlopen;
#[cfg(feature = "dlopen")]
pub use dlopen::{load, load_from};

#[cfg(not(feature = "dlopen"))]
macro_rules! functions {
    ($($declarations:tt)*) => {
        unsafe extern "C" { $($declarations)* }
    };
}

// It asserts each struct's size, alignment and offsets, so a wrong layout does not compile.
#[allow(non_camel_case_types, clippy::all, clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
mod generated;
pub use generated::*;

/// Does nothing: the library is linked.
#[cfg(not(feature = "dlopen"))]
#[inline]
pub fn load() -> Result<(), LoadError> {
    Ok(())
}

/// The library is missing, or is not a version that serves these bindings.
#[derive(Debug, Clone)]
pub struct LoadError(String);

impl std::fmt::Display for LoadError {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "gov's library cannot be loaded: {}", self.0)
    }
}

impl std::error::Error for LoadError {}
