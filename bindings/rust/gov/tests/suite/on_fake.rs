//! For the fake driver alone, which counts calls and can fail them.

use crate::support::driver::LIBRARY;
use crate::support::spy::{Fault, Spy};
use crate::support::*;
use gov::{
    Batch, Claim, Destination, Device, DeviceBuffer, Direction, Path, PinnedBuffer, Provider,
    Region, Source, Status,
};
use std::ffi::{c_char, CStr};

/// The start of `fake_control` in `tests/fake/control.h`.
#[repr(C)]
struct Control {
    settings: *mut Settings,
    fail_call: unsafe extern "C" fn(*const c_char, u64, i32),
    calls: unsafe extern "C" fn(*const c_char) -> u64,
}

#[repr(C)]
struct Settings {
    version: i32,
    has_virtual_memory: i32,
}

fn control() -> &'static Control {
    // SAFETY: the header's signature.
    unsafe { LIBRARY.get::<extern "C" fn() -> &'static Control>("fake_cuda_control") }.unwrap()()
}

fn calls(function: Option<&CStr>) -> u64 {
    // SAFETY: it takes a name, or null for all.
    unsafe { (control().calls)(function.map_or(std::ptr::null(), CStr::as_ptr)) }
}

#[test]
#[ignore = "needs the fake driver"]
fn a_blocking_batch_waits_once_even_when_a_copy_fails() -> Outcome {
    let Scene { provider, pinned, stream, .. } = &Scene::new()?;
    let (host, mut buffer) =
        (PinnedBuffer::<u8>::zeroed(pinned, 8)?, DeviceBuffer::zeroed(provider, 16)?);
    let (head, tail) = Destination::from(&mut buffer).split_at(8)?;
    let mut batch = Batch::new(Direction::Upload);
    batch.path(Path::Plain).range(head, &host)?.range(tail, &host)?;
    let before = calls(Some(c"cuStreamSynchronize"));
    stream.transfer(&mut batch)?;
    assert_eq!(calls(Some(c"cuStreamSynchronize")), before + 1);

    // SAFETY: it takes a name.
    unsafe { (control().fail_call)(c"cuMemcpyHtoDAsync".as_ptr(), 2, 1) };
    let error = refused(stream.transfer(&mut batch), Status::DRIVER, "CUDA_ERROR_INVALID_VALUE");
    assert!(error.native_code() == 1 && error.to_string().contains("cuMemcpyHtoDAsync"));
    assert_eq!(calls(Some(c"cuStreamSynchronize")), before + 2);
    Ok(())
}

#[test]
#[ignore = "needs the fake driver"]
fn a_batch_of_empty_entries_makes_no_driver_call() -> Outcome {
    let Scene { provider, pinned, stream, .. } = &Scene::new()?;
    let host = PinnedBuffer::<u8>::zeroed(pinned, 8)?;
    let mut buffer = DeviceBuffer::zeroed(&provider.compute_stream(), 0)?;
    let mut batch = Batch::new(Direction::Upload);
    batch.range(&mut buffer, Source::from(&host).slice(3..3)?)?;
    // An earlier test's provider may still be polling on its own thread, but not for ever.
    let quiet = (0..100).any(|_| {
        let before = calls(None);
        stream.transfer(&mut batch).unwrap();
        calls(None) == before
    });
    assert!(quiet);
    Ok(())
}

#[test]
#[ignore = "needs the fake driver"]
fn without_virtual_memory_the_error_points_to_injection() -> Outcome {
    let _scene = Scene::new()?;
    // SAFETY: no other test is running, and none opens device 1.
    let set = |value| unsafe { (*control().settings).has_virtual_memory = value };
    set(0);
    let provider = Provider::new(Device::Cuda(1));
    set(1);
    let provider = provider?;
    refused(DeviceBuffer::<u8>::zeroed(&provider, 8), Status::UNSUPPORTED, "inject");
    provider.set_allocator(Spy::new(Fault::ClaimDevice(Device::Cuda(1))).0)?;
    assert_eq!(DeviceBuffer::from_slice(&provider, &[4u8])?.to_vec(&provider.copy_stream())?, [4]);
    Ok(())
}

#[test]
#[ignore = "needs the fake driver"]
fn a_region_that_cannot_be_zeroed_does_not_grow() -> Outcome {
    let Scene { stream, .. } = &Scene::new()?;
    let mut region = Region::<u8>::new(stream, 100)?;
    // SAFETY: the name is terminated.
    unsafe { (control().fail_call)(c"cuMemsetD8Async".as_ptr(), 1, 1) };
    refused(region.resize(100, Claim::default()), Status::DRIVER, "cuMemsetD8Async");
    assert_eq!((region.len(), region.describe()?.buffer.bytes), (0, 0));
    Ok(())
}

#[test]
#[ignore = "needs the fake driver"]
fn access_is_granted_to_a_peer_and_not_to_a_device_that_is_absent() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let _buffer = DeviceBuffer::<u8>::zeroed(provider, 8)?;
    let before = calls(Some(c"cuMemSetAccess"));
    provider.grant_access(Device::Cuda(1))?;
    assert!(calls(Some(c"cuMemSetAccess")) > before);
    refused(provider.grant_access(Device::Cuda(99)), Status::INVALID_ARGUMENT, "99");
    Ok(())
}
