use crate::support::gate::Gate;
use crate::support::*;
use gov::{
    Batch, DType, Destination, DeviceBuffer, Direction, Path, PinnedBuffer, Shape, Source, Status,
};
use std::time::Duration;

#[test]
fn every_path_scatters_and_gathers_the_same_bytes() -> Outcome {
    let Scene { pinned, stream, .. } = &Scene::new()?;
    let host = PinnedBuffer::from_slice(pinned, &pattern(1024, 5))?;
    let reversed: Vec<u8> = host.as_slice()?.chunks(128).rev().flatten().copied().collect();
    for path in [Path::Fastest, Path::Kernel, Path::DriverBatch, Path::Plain] {
        let mut buffer = DeviceBuffer::zeroed(stream, 1024)?;
        let (mut batch, mut rest) = (Batch::new(Direction::Upload), Destination::from(&mut buffer));
        for start in (0..1024).step_by(128).rev() {
            let head;
            (head, rest) = rest.split_at(128)?;
            batch.range(head, Source::from(&host).slice(start..start + 128)?)?;
        }
        stream.transfer(batch.path(path))?;
        assert_eq!(buffer.to_vec(stream)?, reversed, "{path:?}");
    }
    Ok(())
}

#[test]
fn tensors_go_up_across_and_down() -> Outcome {
    let Scene { pinned, stream, .. } = &Scene::new()?;
    let shape = Shape::new(&[2, 3], DType::F32);
    let source = PinnedBuffer::from_slice(pinned, &[1f32, 2., 3., 4., 5., 6.])?;
    let (mut first, mut second) =
        (DeviceBuffer::<f32>::zeroed(stream, 6)?, DeviceBuffer::<u8>::zeroed(stream, 24)?);
    let mut target = PinnedBuffer::<f32>::zeroed(pinned, 6)?;
    stream
        .transfer_async(Batch::new(Direction::Upload).tensor(&mut first, shape, &source, shape)?)?;
    stream.transfer_async(Batch::new(Direction::Within).tensor(
        &mut second,
        shape,
        &first,
        shape,
    )?)?;
    stream.transfer_async(Batch::new(Direction::Download).tensor(
        &mut target,
        shape,
        &second,
        shape,
    )?)?;
    assert_eq!(target.as_slice()?, source.as_slice()?);
    Ok(())
}

#[test]
fn a_bad_entry_is_named_and_nothing_is_copied() -> Outcome {
    let Scene { pinned, stream, .. } = &Scene::new()?;
    let host = PinnedBuffer::from_slice(pinned, &[1u8; 8])?;
    let good = Shape::new(&[2, 4], DType::U8);
    for (bad, words) in [
        (Shape::new(&[4, 2], DType::U8), "shapes differ"),
        (Shape::new(&[2, 4], DType::I8), "types differ"),
        (Shape::new(&[2, -4], DType::U8), "negative"),
        (Shape::new(&[1 << 40, 1 << 40], DType::U8), "overflows"),
        (Shape::new(&[2, 4], DType { bits: 4, ..DType::U8 }), "whole bytes"),
    ] {
        let mut buffer = DeviceBuffer::<u8>::zeroed(stream, 16)?;
        let (head, tail) = Destination::from(&mut buffer).split_at(8)?;
        let mut batch = Batch::new(Direction::Upload);
        let batch = batch.tensor(head, good, &host, good)?.tensor(tail, good, &host, bad);
        let error = refused(
            batch.and_then(|batch| stream.transfer(batch)),
            Status::INVALID_ARGUMENT,
            words,
        );
        assert!(error.to_string().contains("tensors[1]"), "{error}");
        assert_eq!(buffer.to_vec(stream)?, [0; 16]);
    }
    Ok(())
}

#[test]
fn null_and_overlapping_destinations_are_refused() -> Outcome {
    let Scene { pinned, stream, .. } = &Scene::new()?;
    let (host, buffer) =
        (PinnedBuffer::<u8>::zeroed(pinned, 8)?, DeviceBuffer::<u8>::zeroed(stream, 16)?);
    for (second, words) in [(buffer.address() + 7, "overlaps"), (0, "null")] {
        let mut batch = Batch::new(Direction::Upload);
        for address in [buffer.address(), second] {
            // SAFETY: no copy runs.
            batch.range(unsafe { Destination::from_raw(address, 8) }, &host)?;
        }
        refused(stream.transfer(&mut batch), Status::INVALID_ARGUMENT, words);
    }
    Ok(())
}

#[test]
fn a_zero_dimension_makes_a_tensor_empty_but_still_checked() -> Outcome {
    let Scene { stream, .. } = &Scene::new()?;
    let (empty, other) = (Shape::new(&[i64::MAX, 0], DType::F64), Shape::new(&[1, 0], DType::F64));
    let run = |from| {
        let mut batch = Batch::new(Direction::Upload);
        stream.transfer(batch.tensor::<u8, u8>(&mut [][..], empty, &[][..], from)?)
    };
    run(empty)?;
    refused(run(other), Status::INVALID_ARGUMENT, "shapes differ");
    Ok(())
}

#[test]
fn a_queued_batch_returns_at_once_with_its_completion() -> Outcome {
    let Scene { pinned, stream, .. } = &Scene::new()?;
    let (host, mut buffer) =
        (PinnedBuffer::<u8>::zeroed(pinned, 8)?, DeviceBuffer::zeroed(stream, 8)?);
    let gate = Gate::shut(stream)?;
    let end = stream.transfer_async(Batch::new(Direction::Upload).range(&mut buffer, &host)?)?;
    assert!(!end.is_done()?);
    refused(end.wait_timeout(Duration::from_millis(1)), Status::TIMEOUT, "not reached");
    gate.open();
    end.wait()?;
    assert!(end.is_done()?);
    Ok(())
}
