//! Calls of the CUDA driver, real or fake, behind gov's back.

use libloading::Library;
use std::ffi::{c_char, c_void, CString};
use std::sync::LazyLock;

// SAFETY: gov loads the same library.
pub static LIBRARY: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.unwrap());

/// Calls a function as CUDA 12.0 has it. Each argument is an integer or a pointer, and x86-64
/// passes those in registers, so the function ignores the ones that it does not take.
///
/// # Safety
/// The arguments must suit the function.
pub unsafe fn cu(name: &str, arguments: &[u64]) {
    type Function = unsafe extern "C" fn(u64, u64, u64, u64) -> i32;
    type Find =
        unsafe extern "C" fn(*const c_char, *mut Option<Function>, i32, u64, *mut c_void) -> i32;
    let (symbol, mut function) = (CString::new(name).unwrap(), None);
    let [a, b, c, d] = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    // SAFETY: the driver's signature, and the caller's promise.
    let result = unsafe {
        let find = LIBRARY.get::<Find>("cuGetProcAddress_v2").unwrap();
        find(symbol.as_ptr(), &mut function, 12000, 0, std::ptr::null_mut());
        function.expect(name)(a, b, c, d)
    };
    assert_eq!(result, 0, "{name} failed");
}

/// As [`cu`], with a handle to be written between two lists of arguments.
pub unsafe fn cu_out(name: &str, before: &[u64], after: &[u64]) -> u64 {
    let mut out = 0;
    // SAFETY: the caller's promise.
    unsafe { cu(name, &[before, &[&raw mut out as u64], after].concat()) };
    out
}

pub fn current_context() -> u64 {
    // SAFETY: it writes a handle.
    unsafe { cu_out("cuCtxGetCurrent", &[], &[]) }
}

/// Keeps device 0's primary context current.
pub struct Bound;

impl Bound {
    pub fn new() -> Self {
        // SAFETY: the driver's signatures.
        unsafe { cu("cuCtxPushCurrent", &[cu_out("cuDevicePrimaryCtxRetain", &[], &[0])]) };
        Self
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        // SAFETY: it writes a handle.
        unsafe { cu_out("cuCtxPopCurrent", &[], &[]) };
    }
}
