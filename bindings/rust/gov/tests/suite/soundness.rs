//! What safe code might try, to reach memory that is freed, uninitialised or being written.

use crate::support::gate::Gate;
use crate::support::*;
use gov::{
    Batch, DType, DeviceBuffer, Direction, PinnedBuffer, Provider, Shape, Source, Status, Stream,
};
use std::mem::forget;

#[test]
fn forgetting_an_upload_and_dropping_its_source_does_not_free_that_early() -> Outcome {
    let Scene { provider, pinned, stream, .. } = &Scene::new()?;
    let source = PinnedBuffer::from_slice(pinned, &pattern(MIB, 4))?;
    let (address, mut target) = (source.address(), DeviceBuffer::zeroed(provider, MIB)?);
    let gate = Gate::shut(stream)?;
    let mut batch = Batch::new(Direction::Upload);
    forget(stream.transfer_async(batch.range(&mut target, &source)?)?);
    forget(batch);
    source.drop_deferred()?;
    assert_eq!(pinned.trim(0)?, 0);
    let next = PinnedBuffer::<u8>::zeroed(pinned, MIB)?;
    gate.open();
    assert_ne!(next.address(), address);
    assert!(target.to_vec(stream)? == pattern(MIB, 4));
    Ok(())
}

#[test]
fn a_pinned_buffer_is_not_read_until_a_forgotten_download_has_ended() -> Outcome {
    let Scene { provider, pinned, stream, .. } = &Scene::new()?;
    let (source, mut target) =
        (DeviceBuffer::from_slice(provider, &[9u8; 64])?, PinnedBuffer::zeroed(pinned, 64)?);
    let gate = Gate::shut(stream)?;
    forget(stream.transfer_async(Batch::new(Direction::Download).range(&mut target, &source)?)?);
    source.drop_deferred()?;
    assert_eq!(provider.trim(0)?, 0);
    assert_eq!(gate.holds_up(|| target.as_slice())?, [9; 64]);
    Ok(())
}

#[test]
fn a_pinned_buffer_is_not_changed_until_its_uploads_on_every_stream_have_ended() -> Outcome {
    let Scene { provider, pinned, stream, .. } = &Scene::new()?;
    let mut source = PinnedBuffer::from_slice(pinned, &[1u8; 64])?;
    let [mut slow, mut fast] =
        [DeviceBuffer::zeroed(provider, 64)?, DeviceBuffer::zeroed(provider, 64)?];
    let other = Stream::new(provider)?;
    let gate = Gate::shut(stream)?;
    forget(stream.transfer_async(Batch::new(Direction::Upload).range(&mut slow, &source)?)?);
    forget(other.transfer_async(Batch::new(Direction::Upload).range(&mut fast, &source)?)?);
    assert_eq!(source.as_slice()?, [1; 64]);
    gate.holds_up(|| source.as_mut_slice())?.fill(2);
    assert_eq!(slow.to_vec(stream)?, [1; 64]);
    Ok(())
}

#[test]
fn a_copy_of_a_borrowed_slice_ends_within_the_call_even_if_it_is_pinned() -> Outcome {
    let Scene { provider, pinned, stream, .. } = &Scene::new()?;
    let mut source = PinnedBuffer::from_slice(pinned, &[1u8; 64])?;
    let mut target = DeviceBuffer::zeroed(provider, 64)?;
    let mut batch = Batch::new(Direction::Upload);
    batch.range(&mut target, source.as_slice()?)?;
    assert!(Gate::shut(stream)?.holds_up(|| stream.transfer_async(&mut batch))?.is_done()?);
    source.as_mut_slice()?.fill(2);
    assert_eq!(target.to_vec(stream)?, [1; 64]);
    Ok(())
}

#[test]
fn another_stream_cannot_read_a_buffer_before_it_is_initialised() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let other = Stream::new(provider)?;
    DeviceBuffer::from_slice(stream, &[7u8; 64])?.drop_on(stream)?;
    let gate = Gate::shut(stream)?;
    let buffer = DeviceBuffer::<u8>::zeroed(stream, 64)?;
    assert_eq!(gate.holds_up(|| buffer.to_vec(&other))?, [0; 64]);
    Ok(())
}

#[test]
fn a_shape_or_a_part_cannot_reach_past_its_memory() -> Outcome {
    let Scene { stream, .. } = &Scene::new()?;
    let (buffer, mut small) = (DeviceBuffer::<u8>::zeroed(stream, 64)?, [0u8; 8]);
    let shape = Shape::new(&[64], DType::U8);
    let mut batch = Batch::new(Direction::Download);
    let words = "tensors[0]: `to` needs 64 bytes and has 8";
    refused(batch.tensor(&mut small[..], shape, &buffer, shape), Status::INVALID_ARGUMENT, words);
    refused(Source::from(&buffer).slice(60..65), Status::INVALID_ARGUMENT, "64 elements");
    Ok(())
}

#[test]
fn buffers_outlive_the_handles_that_made_them() -> Outcome {
    let scene = Scene::new()?;
    let stream = Stream::new(&Provider::new(device())?)?;
    let buffer = DeviceBuffer::from_slice(&stream, &[3u8; 8])?;
    drop(stream);
    assert_eq!(buffer.to_vec(&scene.stream)?, [3; 8]);
    Ok(())
}
