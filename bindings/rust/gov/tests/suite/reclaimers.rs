//! Reclaimers, and the lives of their closures.

use crate::support::*;
use gov::{Budget, Claim, DeviceBuffer, Provider, Status, Tier};
use std::sync::mpsc::{channel, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

fn small_budget() -> gov::Result<Budget> {
    Budget::root("all", Tier::Host).limit_bytes(10).create()
}

#[test]
fn a_reclaimer_drops_a_buffer_for_an_allocation() -> Outcome {
    let _scene = Scene::new()?;
    let provider = Provider::options(device()).limit_bytes(64 << 20).create()?;
    let cache = Arc::new(Mutex::new(Some(DeviceBuffer::<u8>::zeroed(&provider, 40 * MIB)?)));
    let shared = Arc::clone(&cache);
    let reclaimer = provider.budget().add_reclaimer("cache", 0, move |_| {
        let victim = shared.lock().unwrap().take();
        victim.map_or(0, |buffer| buffer.bytes() as u64)
    })?;
    let _other = DeviceBuffer::<u8>::zeroed(&provider, 40 * MIB)?;
    assert!(cache.lock().unwrap().is_none());
    drop(reclaimer);
    assert_eq!(Arc::strong_count(&cache), 1);
    Ok(())
}

#[test]
fn one_that_panics_gave_nothing_and_the_next_is_asked() -> Outcome {
    let budget = small_budget()?;
    let held = budget.record_lease(10)?;
    let giving = budget
        .add_reclaimer("gives", 1, move |wanted| held.shrink(wanted).map_or(0, |()| wanted))?;
    let broken = budget.add_reclaimer("panics", 2, |wanted| panic!("planted for {wanted}"))?;
    refused(budget.lease(4, Claim::default().no_reclaim()), Status::OVER_BUDGET, "all");
    broken.check()?;
    assert_eq!(budget.lease(4, Claim::default())?.bytes(), 4);
    refused(broken.check(), Status::CALLBACK, "planted for 4");
    Ok(giving.check()?)
}

#[test]
fn dropping_one_waits_for_its_running_call() -> Outcome {
    let budget = small_budget()?;
    let ((entered, has_entered), (open, opened)) = (channel(), channel::<()>());
    let opened = Mutex::new(opened);
    let reclaimer = budget.add_reclaimer("slow", 0, move |_| {
        let _ = (entered.send(()), opened.lock().unwrap().recv_timeout(PATIENCE));
        0
    })?;
    let _held = budget.record_lease(10)?;
    std::thread::scope(|scope| {
        scope.spawn(|| refused(budget.lease(1, Claim::default()), Status::OVER_BUDGET, "all"));
        has_entered.recv_timeout(PATIENCE)?;
        let dropping = scope.spawn(|| drop(reclaimer));
        let early = has_entered.recv_timeout(Duration::from_millis(100));
        let returned = dropping.is_finished();
        drop(open);
        assert_eq!((early, returned), (Err(RecvTimeoutError::Timeout), false));
        Ok(())
    })
}

#[test]
fn one_that_drops_itself_is_not_asked_again_and_does_not_leak() -> Outcome {
    let budget = small_budget()?;
    let (slot, (asked, calls)) = (Arc::new(Mutex::new(None)), channel());
    let own = Arc::clone(&slot);
    *slot.lock().unwrap() = Some(budget.add_reclaimer("once", 0, move |_| {
        drop(own.lock().unwrap().take());
        asked.send(()).map_or(0, |()| 1)
    })?);
    let _held = budget.record_lease(10)?;
    refused(budget.lease(5, Claim::default()), Status::OVER_BUDGET, "all");
    calls.recv_timeout(PATIENCE)?;
    assert_eq!(calls.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
    Ok(())
}
