use crate::support::gate::Gate;
use crate::support::*;
use gov::{DeviceBuffer, Stream};
use std::sync::Arc;

#[test]
fn dropping_a_stream_waits_for_its_work() -> Outcome {
    let scene = Scene::new()?;
    let stream = Stream::new(&scene.provider)?;
    let _buffer = DeviceBuffer::<u8>::zeroed(&stream, 8)?;
    Gate::shut(&stream)?.holds_up(|| drop(stream));
    Ok(())
}

#[test]
fn releasing_a_stream_or_dropping_a_clone_does_not_wait() -> Outcome {
    let scene = Scene::new()?;
    let stream = Stream::new(&scene.provider)?;
    let gate = Gate::shut(&stream)?;
    let end = stream.mark()?;
    drop(stream.clone());
    stream.release();
    Ok(gate.holds_up(|| end.wait())?)
}

#[test]
fn a_joined_stream_runs_its_host_function_behind_the_other() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let follower = Stream::new(provider)?;
    let (sender, ran) = std::sync::mpsc::channel();
    let gate = Gate::shut(stream)?;
    follower.join(stream)?;
    follower.launch_host(move || sender.send(()).unwrap())?;
    Ok(gate.holds_up(move || ran.recv())?)
}

#[test]
fn a_guarding_stream_holds_up_deferred_drops() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let guard = Stream::options(provider).guards_frees().create()?;
    let buffer = DeviceBuffer::<u8>::zeroed(provider, 8)?;
    let gate = Gate::shut(&guard)?;
    buffer.drop_deferred()?;
    Ok(gate.holds_up(|| provider.wait_idle(PATIENCE))?)
}

#[test]
fn a_use_holds_up_a_drop_that_does_not_wait() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let (buffer, user) = (DeviceBuffer::<u8>::zeroed(stream, 8)?, Stream::new(provider)?);
    assert_eq!(buffer.use_on(&user)?.address(), buffer.address());
    let gate = Gate::shut(&user)?;
    buffer.drop_on(stream)?;
    Ok(gate.holds_up(|| provider.wait_idle(PATIENCE))?)
}

#[test]
fn an_imported_stream_is_the_same_queue_and_drops_its_owner_last() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let owner = Arc::new(stream.clone());
    // SAFETY: the owner keeps the handle alive, and nothing is captured.
    let imported = unsafe { Stream::options(provider).import(stream.native(), owner.clone()) }?;
    Gate::shut(stream)?.holds_up(|| imported.synchronize())?;
    let buffer = DeviceBuffer::<u8>::zeroed(&imported, 8)?;
    drop(imported);
    assert_eq!(Arc::strong_count(&owner), 2);
    drop(buffer);
    provider.wait_idle(PATIENCE)?;
    assert_eq!(Arc::strong_count(&owner), 1);
    Ok(())
}
