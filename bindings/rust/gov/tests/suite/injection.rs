use crate::support::gate::Gate;
use crate::support::spy::{Fault, Spy};
use crate::support::*;
use gov::{Device, DeviceBuffer, Status, Tag};
use std::sync::mpsc::channel;
use std::time::Duration;

#[test]
fn each_allocation_and_free_is_one_call_with_the_same_arguments() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let (spy, log) = Spy::new(Fault::None);
    provider.set_allocator(spy)?;
    assert!(!provider.commits_on_demand());
    let mut expected = Vec::new();
    for (bytes, align) in [(1000, 64), (1000, 64), (0, 1), (MIB + 1, 256)] {
        let buffer = provider.allocate(bytes, align, None, Tag::NONE)?;
        expected.push((buffer.address(), bytes, align));
        provider.deallocate(&buffer, None)?;
        provider.wait_idle(PATIENCE)?;
    }
    assert_eq!((log().allocated, log().released), (expected.clone(), expected));
    Ok(())
}

#[test]
fn injected_memory_carries_a_pattern() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    provider.set_allocator(Spy::new(Fault::None).0)?;
    assert!(DeviceBuffer::from_slice(stream, &pattern(MIB, 2))?.to_vec(stream)? == pattern(MIB, 2));
    Ok(())
}

#[test]
fn an_allocators_status_and_words_reach_the_caller() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let (spy, log) = Spy::new(Fault::RefuseAtLength);
    provider.set_allocator(spy)?;
    let error = refused(provider.allocate(8, 8, None, Tag::NONE), Status::BUSY, "ééé");
    assert!(error.native_code() == 42 && error.to_string().ends_with('é'));

    provider.set_allocator(Spy::new(Fault::None).0)?;
    assert_eq!(log().drops, 1);
    for align in [0, 3, 512] {
        let words = format!("alignment {align} is not a power of two up to 256");
        refused(provider.allocate(8, align, None, Tag::NONE), Status::INVALID_ARGUMENT, &words);
    }
    Ok(())
}

#[test]
fn an_allocator_for_another_device_is_refused_and_dropped_unused() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let expected = if device() == Device::Host { "for host device 0" } else { "for CUDA device 0" };
    for other in [Device::Host, Device::Cuda(1)].into_iter().filter(|&other| other != device()) {
        let (spy, log) = Spy::new(Fault::ClaimDevice(other));
        refused(provider.set_allocator(spy), Status::WRONG_DEVICE, expected);
        DeviceBuffer::<u8>::zeroed(provider, 8)?;
        assert!(provider.commits_on_demand() && log().allocated.is_empty() && log().drops == 1);
    }
    Ok(())
}

#[test]
fn injection_is_refused_once_memory_has_been_served() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    drop(DeviceBuffer::<u8>::zeroed(provider, 8)?);
    let (spy, log) = Spy::new(Fault::None);
    refused(provider.set_allocator(spy), Status::ALREADY_SERVING, "cannot be replaced underneath");
    DeviceBuffer::<u8>::zeroed(provider, 8)?;
    assert!(log().allocated.is_empty() && log().drops == 1);
    Ok(())
}

#[test]
fn a_deferred_drop_is_released_behind_both_streams_on_another_thread() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let (spy, log) = Spy::new(Fault::None);
    provider.set_allocator(spy)?;
    for (done, stream) in [provider.compute_stream(), provider.copy_stream()].iter().enumerate() {
        let buffer = DeviceBuffer::<u8>::zeroed(provider, 64)?;
        let gate = Gate::shut(stream)?;
        buffer.drop_deferred()?;
        refused(provider.wait_idle(Duration::from_millis(30)), Status::TIMEOUT, "");
        assert_eq!(log().released.len(), done);
        gate.open();
        provider.wait_idle(PATIENCE)?;
    }
    let stats = provider.stats()?;
    assert_eq!((stats.releases_queued, stats.releases_completed), (2, 2));
    assert_ne!(log().releasing_thread.unwrap(), std::thread::current().id());
    Ok(())
}

#[test]
fn a_failed_release_is_quarantined_and_reported() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    provider.set_allocator(Spy::new(Fault::RefuseRelease).0)?;
    let (sender, failures) = channel();
    let callback = provider.on_failure(move |failure| sender.send(failure).unwrap())?;
    DeviceBuffer::<u8>::zeroed(provider, 100)?.drop_deferred()?;
    provider.wait_idle(PATIENCE)?;
    refused::<()>(Err(failures.try_recv()?), Status::DRIVER, "it is stuck");
    let stats = provider.stats()?;
    assert_eq!(
        (stats.quarantined_bytes, stats.committed_bytes, stats.releases_failed),
        (100, 100, 1)
    );

    drop(callback);
    DeviceBuffer::<u8>::zeroed(provider, 100)?.drop_deferred()?;
    provider.wait_idle(PATIENCE)?;
    assert_eq!(failures.try_recv().unwrap_err(), std::sync::mpsc::TryRecvError::Disconnected);
    Ok(())
}

#[test]
fn closing_drops_the_allocator_but_not_under_a_live_buffer() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let (spy, log) = Spy::new(Fault::None);
    provider.set_allocator(spy)?;
    let buffer = DeviceBuffer::<u8>::zeroed(provider, 8)?;
    refused(provider.close(PATIENCE), Status::BUSY, "live");
    assert_eq!(log().drops, 0);
    drop(buffer);
    provider.close(PATIENCE)?;
    assert_eq!((log().released.len(), log().drops), (1, 1));
    refused(DeviceBuffer::<u8>::zeroed(provider, 8), Status::CLOSED, "closed");
    Ok(())
}

#[test]
fn abandoning_drops_the_allocator_under_a_live_buffer() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let (spy, log) = Spy::new(Fault::None);
    provider.set_allocator(spy)?;
    let buffer = DeviceBuffer::<u8>::zeroed(provider, 8)?;
    // SAFETY: dropping this allocator frees nothing.
    unsafe { provider.abandon(PATIENCE) }?;
    drop(buffer);
    assert_eq!((log().released.len(), log().drops), (0, 1));
    Ok(())
}

#[test]
fn a_pinned_provider_takes_only_an_allocator_of_pinned_memory() -> Outcome {
    let Scene { pinned, .. } = &Scene::new()?;
    let (spy, log) = Spy::new(Fault::None);
    refused(pinned.set_allocator(spy), Status::INVALID_ARGUMENT, "is_pinned");
    assert!(pinned.commits_on_demand() && log().drops == 1);
    // Only on the host device is the example's memory as good as pinned.
    let taken = pinned.set_allocator(Spy::new(Fault::ClaimPinned).0).is_ok();
    assert_eq!(taken, device() == Device::Host);
    Ok(())
}
