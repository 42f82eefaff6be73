//! Regions.

use crate::support::gate::Gate;
use crate::support::*;
use gov::{Batch, Claim, Direction, PinnedBuffer, Placement, Region, Status, Stream};
use std::sync::mpsc::{channel, RecvTimeoutError};

#[test]
fn growing_keeps_the_address_and_contents_and_zeroes_the_rest() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let page = granule()?;
    for place in [Placement::from(provider), Placement::from(stream)] {
        let mut region = Region::<u8>::new(place, 4 * page)?;
        let (address, mut expected) = (region.address(), pattern(page + 100, 1));
        region.resize(page + 100, Claim::default())?;
        write(stream, &mut region, &expected)?;
        // What is given up stays mapped, so only zeroing can hide it.
        for len in [page + 10, 3 * page] {
            region.resize(len, Claim::default())?;
            expected.resize(len, 0);
        }
        assert!(contents(stream, &region)? == expected);
        assert_eq!(region.describe()?.buffer.address, address);
    }
    Ok(())
}

#[test]
fn a_refused_growth_changes_nothing() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let (page, claim) = (granule()?, Claim::default());
    provider.set_limit(page as u64)?;
    let mut region = Region::<u32>::new(provider, page)?;
    region.resize(5, claim)?;
    let error = refused(region.resize(page / 2, claim), Status::OVER_BUDGET, "limit");
    assert_eq!(error.shortfall().unwrap().missing_bytes, page as u64);
    refused(region.resize(page + 1, claim), Status::INVALID_ARGUMENT, "bounds");
    refused(region.resize(usize::MAX, claim), Status::INVALID_ARGUMENT, "overflows");
    assert_eq!((region.len(), region.describe()?.buffer.bytes), (5, 20));
    Ok(())
}

#[test]
fn another_stream_cannot_read_a_region_or_its_prefix_before_it_is_zeroed() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let (page, other) = (granule()?, Stream::new(provider)?);
    let mut region = Region::<u8>::new(stream, page)?;
    region.resize(page, Claim::default())?;
    let sharing = Region::options(provider).prefix(&region, page);
    // Both are kept, so that no page is unmapped while a gate is shut.
    let _first = Gate::shut(stream)?.holds_up(|| sharing.create(page))?;
    let sharer = Region::options(&other).prefix(&region, page);
    let (second, waited) =
        Gate::shut(stream)?.holds_up(|| (sharer.create(page), other.synchronize()));
    let _second = waited.and(second)?;
    Gate::shut(stream)?.holds_up(|| contents(&other, &region))?;
    Gate::shut(stream)?.holds_up(|| region.use_on(&other).and_then(|_| other.synchronize()))?;
    Ok(())
}

#[test]
fn a_dropped_region_stays_mapped_for_a_queued_copy() -> Outcome {
    let Scene { provider, pinned, stream, .. } = &Scene::new()?;
    let (unmapped, notices) = channel();
    let notice = move |address, bytes| _ = unmapped.send((address, bytes));
    let mut region = Region::<u8>::options(provider).on_unmap(notice).create(100)?;
    let (address, mut host) = (region.address(), PinnedBuffer::zeroed(pinned, 100)?);
    region.resize(100, Claim::default())?;
    write(stream, &mut region, &pattern(100, 2))?;
    let gate = Gate::shut(stream)?;
    stream.transfer_async(Batch::new(Direction::Download).range(&mut host, &region)?)?;
    drop(region);
    let heard = gate.holds_up(move || [(); 2].map(|()| notices.recv_timeout(PATIENCE)));
    assert_eq!(heard, [Ok((address, granule()? as u64)), Err(RecvTimeoutError::Disconnected)]);
    assert_eq!(host.as_slice()?, pattern(100, 2));
    Ok(())
}

#[test]
fn a_prefix_is_read_only_charged_once_and_outlives_its_region() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let page = granule()?;
    let mut prompt = Region::<u8>::new(stream, page)?;
    prompt.resize(page, Claim::default())?;
    write(stream, &mut prompt, &pattern(page, 3))?;
    let sharing = |len| Region::options(stream).prefix(&prompt, len).create(2 * page);
    refused(sharing(2 * page), Status::INVALID_ARGUMENT, "its region has");
    assert!(sharing(0)?.is_empty());
    let mut cache = sharing(page)?;
    assert_eq!(provider.stats()?.committed_bytes, page as u64);
    refused(write(stream, &mut cache, &pattern(page, 4)), Status::INVALID_ARGUMENT, "read-only");
    refused(prompt.resize(0, Claim::default()), Status::BUSY, "prefix");
    drop(prompt);
    cache.resize(page + 8, Claim::default())?;
    assert!(contents(stream, &cache)? == [pattern(page, 3), vec![0; 8]].concat());
    Ok(())
}

#[test]
fn an_import_sees_the_exported_bytes() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let mut region = Region::<u8>::options(provider).exportable().create(1000)?;
    region.resize(1000, Claim::default())?;
    write(stream, &mut region, &pattern(1000, 5))?;
    let descriptor = region.export()?;
    // SAFETY: all of it has been written.
    let mut import = unsafe { Region::<u8>::options(provider).read_only().import(&descriptor) }?;
    drop((region, descriptor));
    assert_eq!(contents(stream, &import)?, pattern(1000, 5));
    refused(write(stream, &mut import, &[0; 1000]), Status::INVALID_ARGUMENT, "read-only");
    Ok(())
}

#[test]
fn a_panic_in_a_notice_is_kept_and_the_pages_still_go() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let mut region =
        Region::<u8>::options(provider).on_unmap(|_, _| panic!("planted")).create(8)?;
    region.resize(8, Claim::default())?;
    region.resize(0, Claim::default())?;
    provider.wait_idle(PATIENCE)?;
    refused(region.check(), Status::CALLBACK, "planted");
    assert_eq!(region.describe()?.mapped_bytes, 0);
    Ok(())
}

#[test]
fn a_region_from_c_has_a_reference_of_its_own() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let mut first = Region::<u32>::new(provider, 8)?;
    first.resize(2, Claim::default())?;
    // SAFETY: it is zeroed, and `first` does not resize it again.
    let second = unsafe { Region::from_raw(provider, first.as_raw()) }?;
    drop(first);
    assert_eq!(contents(stream, &second)?, [0; 8]);
    Ok(())
}
