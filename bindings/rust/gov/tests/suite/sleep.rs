//! Sleep and wake.

use crate::support::*;
use gov::{Claim, DeviceBuffer, Keep, Placement, SleepOptions, Status, Tag};

#[test]
fn a_sleep_keeps_the_chosen_tags_and_a_failed_wake_loses_nothing() -> Outcome {
    let Scene { provider, pinned, stream, .. } = &Scene::new()?;
    let tags = [Tag::intern("weights")?];
    let place = Placement::from(stream).tagged(tags[0]);
    let weights = DeviceBuffer::from_slice(place, &pattern(MIB, 6))?;
    let _cache = DeviceBuffer::<u8>::zeroed(stream, 8 * MIB)?;
    let committed = provider.stats()?.committed_bytes;
    let options = SleepOptions::new(Keep::Tags(&tags)).pinned(pinned).timeout(PATIENCE);
    // SAFETY: no other thread has the provider, and the cache is never read.
    assert_eq!(unsafe { provider.sleep(options) }?, committed);
    assert_eq!(pinned.stats()?.live_bytes, MIB as u64);
    refused(weights.to_vec(stream), Status::ASLEEP, "wake");

    provider.set_limit(1)?;
    let error = refused(provider.wake(Claim::default()), Status::OVER_BUDGET, "limit");
    assert!(error.shortfall().unwrap().requested_bytes >= 9 << 20 && provider.is_asleep());
    provider.set_limit(0)?;
    provider.wake(Claim::default())?;
    assert!(!provider.is_asleep() && weights.to_vec(stream)? == pattern(MIB, 6));
    Ok(())
}

#[test]
fn everything_can_be_kept_and_a_buffer_can_be_dropped_meanwhile() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let kept = DeviceBuffer::from_slice(stream, &pattern(1000, 7))?;
    let dropped = DeviceBuffer::<u8>::zeroed(stream, MIB)?;
    // SAFETY: no other thread has the provider.
    unsafe { provider.sleep(SleepOptions::new(Keep::All)) }?;
    drop(dropped);
    provider.wake(Claim::default())?;
    assert_eq!((kept.to_vec(stream)?, provider.stats()?.live_bytes), (pattern(1000, 7), 1000));
    Ok(())
}
