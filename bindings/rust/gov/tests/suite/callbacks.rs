//! A panic that unwound into C would abort this program.

use crate::support::spy::{Fault, Spy};
use crate::support::*;
use gov::{DeviceBuffer, Status};
use std::sync::mpsc::channel;

#[test]
fn a_panic_in_device_or_allocate_is_the_callers_error() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let outcome = provider.set_allocator(Spy::new(Fault::PanicIn("device")).0);
    refused(outcome, Status::CALLBACK, "planted in device");
    provider.set_allocator(Spy::new(Fault::PanicIn("allocate")).0)?;
    refused(DeviceBuffer::<u8>::zeroed(provider, 8), Status::CALLBACK, "planted in allocate");
    Ok(())
}

#[test]
fn a_panic_in_deallocate_is_a_failed_release_and_one_in_the_callback_is_kept() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    provider.set_allocator(Spy::new(Fault::PanicIn("deallocate")).0)?;
    let (sender, failures) = channel();
    let callback = provider.on_failure(move |failure| {
        sender.send(failure).unwrap();
        panic!("planted in the callback");
    })?;
    DeviceBuffer::<u8>::zeroed(provider, 8)?.drop_deferred()?;
    provider.wait_idle(PATIENCE)?;
    refused::<()>(Err(failures.try_recv()?), Status::CALLBACK, "planted in deallocate");
    assert_eq!(provider.stats()?.quarantined_bytes, 8);
    refused(callback.check(), Status::CALLBACK, "planted in the callback");
    Ok(callback.check()?)
}

#[test]
fn a_panic_in_an_allocators_drop_is_stopped() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let (spy, log) = Spy::new(Fault::PanicIn("drop"));
    provider.set_allocator(spy)?;
    provider.close(PATIENCE)?;
    assert_eq!(log().drops, 1);
    Ok(())
}

#[test]
fn a_panic_in_a_host_function_is_its_error_and_the_stream_goes_on() -> Outcome {
    struct PanicsAgain;
    impl Drop for PanicsAgain {
        fn drop(&mut self) {
            panic!("in the payload's drop");
        }
    }
    let Scene { stream, .. } = &Scene::new()?;
    refused(stream.launch_host(|| panic!("planted"))?.wait(), Status::CALLBACK, "planted");
    let call = stream.launch_host(|| std::panic::panic_any(PanicsAgain))?;
    refused(call.wait(), Status::CALLBACK, "panicked");
    Ok(stream.launch_host(|| ())?.wait()?)
}
