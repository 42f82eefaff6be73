use crate::support::driver::{cu, Bound};
use crate::support::*;
use gov::{Device, DeviceBuffer, PinnedBuffer, Provider, RawBuffer, Status, Stream, Tag};
use std::sync::Barrier;

const THREADS: u8 = 12;

/// Copies behind gov's back, as a runtime's own code would.
fn raw_copy(name: &str, to: u64, from: u64, bytes: usize) {
    // SAFETY: both sides are live, and the calling thread's alone.
    unsafe {
        match device() {
            Device::Host => (to as *mut u8).copy_from(from as *const u8, bytes),
            _ => cu(name, &[to, from, bytes as u64]),
        }
    }
}

fn work(thread: u8, together: &Barrier) -> gov::Result<(Provider, Vec<RawBuffer>)> {
    together.wait();
    let provider = Provider::global(device())?;
    let _context = (device() != Device::Host).then(Bound::new);
    let tag = Tag::intern(["join", "sort", "filter", "scan"][usize::from(thread % 4)])?;
    let mut blocks = Vec::new();
    for bytes in (64..=4096).step_by(168) {
        let block = provider.allocate(bytes, 256, None, tag)?;
        assert_eq!((block.bytes(), block.device()), (bytes, device()));
        raw_copy("cuMemcpyHtoD", block.address(), pattern(bytes, thread).as_ptr() as u64, bytes);
        blocks.push(block);
    }
    for block in &blocks {
        let mut read = vec![0u8; block.bytes()];
        raw_copy("cuMemcpyDtoH", read.as_mut_ptr() as u64, block.address(), block.bytes());
        assert_eq!(read, pattern(block.bytes(), thread));
    }
    for block in blocks.split_off(blocks.len() / 2) {
        provider.deallocate(&block, None)?;
    }
    Ok((provider, blocks))
}

#[test]
fn racing_threads_share_one_provider_and_no_memory() -> Outcome {
    let scene = Scene::new()?;
    let together = &Barrier::new(THREADS.into());
    let results = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..THREADS).map(|id| scope.spawn(move || work(id, together))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<gov::Result<Vec<_>>>()
    })?;
    let global = Provider::global(device())?;
    assert!(results.iter().all(|(provider, _)| *provider == global));
    refused(scene.provider.install_global(), Status::ALREADY_SERVING, "");

    let mut blocks: Vec<_> = results.iter().flat_map(|(_, blocks)| blocks).collect();
    blocks.sort_by_key(|block| block.address());
    assert!(blocks.is_sorted_by(|a, b| a.address() + a.bytes() as u64 <= b.address()));
    assert_eq!(global.tag_stats(Tag::intern("sort")?)?.live_buffers, blocks.len() as u64 / 4);
    blocks.iter().try_for_each(|block| global.deallocate(block, None))?;
    assert_eq!(global.stats()?.live_bytes, 0);
    Ok(())
}

const _: () = {
    const fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<(Provider, Stream, DeviceBuffer<u8>, PinnedBuffer<u8>, gov::Error)>();
};
