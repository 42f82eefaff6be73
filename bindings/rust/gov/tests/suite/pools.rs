use crate::support::*;
use gov::{Pool, Request, Status, Stream, Tag};

#[test]
fn a_pool_keeps_its_frees_until_its_last_handle_is_dropped() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let pool = Pool::new(provider)?;
    drop(pool.clone());
    let mut request = Request::new(4096);
    request.stream = Some(stream);
    let buffer = pool.allocate(&request)?;
    refused(pool.allocate_at(&request, buffer.address()), Status::BUSY, "not free");
    provider.deallocate(&buffer, Some(stream))?;
    assert_eq!(pool.free_bytes(), 4096);
    drop(pool);
    provider.reset_peaks()?;
    let stats = provider.stats()?;
    assert_eq!((stats.graph_bytes, stats.peak_live_bytes), (0, 0));
    Ok(())
}

#[test]
fn a_borrowed_streams_buffer_is_freed_after_its_handle_but_not_in_an_announcement() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let owner = Stream::new(provider)?;
    // SAFETY: the handle is alive for the allocation, and the stream is only dropped after that.
    let stream = unsafe { Stream::options(provider).borrow(owner.native()) }?;
    let buffer = provider.allocate(64, 256, Some(&stream), Tag::NONE)?;
    drop(owner);
    drop(stream);
    let announcement = provider.announce_capture()?;
    refused(provider.deallocate_sync(&buffer), Status::CAPTURING, "capture");
    drop(announcement);
    Ok(provider.deallocate_sync(&buffer)?)
}
