//! The `dlopen` feature. `GOV_LIBRARY` is the library, which must be off the loader's search path,
//! and `GOV_NEXT_MAJOR` one that claims the next major version.

use gov::{sys, Device, DeviceBuffer, LoadError, Provider, Status, Tag};
use std::env::var;
use std::error::Error;

/// One test, as a process loads the library once.
#[test]
fn a_missing_or_wrong_library_is_an_error_and_the_right_one_then_works(
) -> Result<(), Box<dyn Error>> {
    let missing = Provider::new(Device::Host).expect_err("libgov.so.1 is on the search path");
    assert_eq!(missing.status(), Status::UNSUPPORTED);
    assert!(
        missing.to_string().contains("libgov.so.1") && missing.source().unwrap().is::<LoadError>()
    );
    assert!(format!("{missing:?}").contains("status 12"));
    assert!(gov::abi_version().is_err() && Tag::NONE.name().is_none());

    // SAFETY: each is harmless to load.
    let load = |path: &str| unsafe { sys::load_from(path) };
    assert!(load("libm.so.6").unwrap_err().to_string().contains("gov_abi_version"));
    assert!(load(&var("GOV_NEXT_MAJOR")?).unwrap_err().to_string().contains("ABI 2.0"));
    load(&var("GOV_LIBRARY")?)?;

    let stream = Provider::new(Device::Host)?.compute_stream();
    assert_eq!(DeviceBuffer::from_slice(&stream, b"loaded")?.to_vec(&stream)?, b"loaded");
    Ok(())
}
