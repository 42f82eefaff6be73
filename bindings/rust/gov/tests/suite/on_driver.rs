//! For the fake driver and a GPU.

use crate::support::driver::{cu, cu_out, current_context, Bound};
use crate::support::*;
use gov::{
    Batch, BufferInfo, Destination, Device, DeviceBuffer, Direction, PinnedBuffer, Provider,
    Source, Status, Stream,
};

#[test]
#[ignore = "needs a driver"]
fn calls_leave_the_current_context_alone() -> Outcome {
    let Scene { stream, .. } = &Scene::new()?;
    for bind in [false, true] {
        let _context = bind.then(Bound::new);
        let before = current_context();
        assert_eq!(before != 0, bind);
        DeviceBuffer::from_slice(stream, &[1u8])?.to_vec(stream)?;
        DeviceBuffer::<u8>::zeroed(stream, 1 << 50).unwrap_err();
        assert_eq!(current_context(), before);
    }
    Ok(())
}

#[test]
#[ignore = "needs a driver"]
fn a_batch_takes_another_runtimes_memory_if_it_is_of_the_right_kind() -> Outcome {
    let Scene { stream, .. } = &Scene::new()?;
    let (_context, host, mut out) = (Bound::new(), pattern(64, 6), [0u8; 64]);
    // SAFETY: every copy is blocking, and both sides have 64 bytes.
    unsafe {
        let theirs = cu_out("cuMemAlloc", &[], &[64]);
        let mut up = Batch::new(Direction::Upload);
        up.range::<u8>(
            Destination::from_raw(theirs, 64),
            Source::from_raw(host.as_ptr() as u64, 64),
        )?;
        refused(stream.transfer(&mut up), Status::INVALID_ARGUMENT, "not pinned");
        stream.transfer(up.pageable())?;
        stream.transfer(
            Batch::new(Direction::Download).range(&mut out[..], Source::from_raw(theirs, 64))?,
        )?;
        cu("cuMemFree", &[theirs]);
    }
    assert_eq!(out[..], host);
    Ok(())
}

#[test]
#[ignore = "needs a driver"]
fn drops_in_a_capture_neither_break_it_nor_free_what_it_replays() -> Outcome {
    let Scene { provider, pinned, stream, .. } = &Scene::new()?;
    let (_context, native) = (Bound::new(), stream.native());
    let source = PinnedBuffer::from_slice(pinned, &[8u8; 64])?;
    let mut target = DeviceBuffer::zeroed(stream, 64)?;
    // SAFETY: the owner keeps the handle alive, nothing else uses the stream, and the host never
    // touches `source` again.
    let same = unsafe { Stream::options(provider).import(native, stream.clone()) }?;
    let bystander = Stream::new(provider)?;
    // SAFETY: as above. The mode is the global one, which is the strictest.
    unsafe { cu("cuStreamBeginCapture", &[native, 0]) };
    let mut batch = Batch::new(Direction::Upload);
    refused(
        stream.transfer_async(batch.range(&mut target, &source)?),
        Status::CAPTURING,
        "capture",
    );
    refused(stream.launch_host(|| ()), Status::CAPTURING, "capture");
    // SAFETY: as above.
    unsafe { stream.transfer_untracked(&mut batch) }?;
    drop((source, same, bystander));
    let stats = pinned.stats()?;
    // SAFETY: the driver's signatures.
    unsafe {
        let graph = cu_out("cuStreamEndCapture", &[native], &[]);
        let executable = cu_out("cuGraphInstantiateWithFlags", &[], &[graph, 0]);
        pinned.trim(0)?;
        cu("cuGraphLaunch", &[executable, native]);
        stream.synchronize()?;
        cu("cuGraphExecDestroy", &[executable]);
        cu("cuGraphDestroy", &[graph]);
    }
    assert!(stats.live_buffers == 0 && stats.graph_bytes >= 64, "{stats:?}");
    assert_eq!(target.to_vec(stream)?, [8; 64]);
    Ok(())
}

#[test]
#[ignore = "needs a driver"]
fn a_failed_stream_ordered_drop_still_reclaims_the_buffer() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let buffer = DeviceBuffer::<u8>::zeroed(stream, 64)?;
    let (address, elsewhere) = (buffer.address(), Stream::new(&Provider::new(Device::Host)?)?);
    refused(buffer.drop_on(&elsewhere), Status::WRONG_DEVICE, "CUDA device 0");
    assert_eq!(provider.stats()?.live_bytes, 0);
    refused(BufferInfo::find(address), Status::UNKNOWN_BUFFER, "no live buffer");
    assert_eq!(DeviceBuffer::from_slice(stream, &[5u8])?.to_vec(stream)?, [5]);
    Ok(())
}
