//! Executors, models and runs.

use crate::support::gate::Gate;
use crate::support::swap::*;
use crate::support::*;
use gov::{Capture, Claim, Error, Executor, Provider, Status};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::Arc;

fn executor(
    provider: &Provider,
    more: impl FnMut(&Capture<'_>) -> gov::Result<()> + Send + 'static,
) -> gov::Result<Executor> {
    Executor::options(provider).create(&BUCKETS, swap::<u32, _>(more))
}

fn run(executor: &Executor, sizes: [i64; 2]) -> gov::Result<()> {
    launch_and_check(&mut executor.begin(&sizes)?, sizes, |index| index as u32 + 1)
}

fn warm(executor: &Executor) -> gov::Result<Vec<usize>> {
    Ok(executor.warm()?.iter().map(|plan| plan.bucket).collect())
}

#[test]
fn a_run_takes_the_smallest_bucket_and_warms_only_that() -> Outcome {
    let Scene { provider, pinned, .. } = &Scene::new()?;
    let model = swap::<u32, _>(|_| Ok(()));
    let executor = Executor::options(provider).pinned(pinned).create(&BUCKETS, model)?;
    assert!(pinned.stats()?.live_bytes > 0);
    assert_eq!((executor.choose(&[3, 17])?, executor.begin(&[3, 17])?.bucket()), (2, 2));
    run(&executor, [3, 17])?;
    let plan = executor.describe(2)?;
    assert_eq!((plan.shape, plan.builds, plan.runs), (&BUCKETS[2][..], 1, 1));
    executor.prepare(0)?;
    assert_eq!(warm(&executor)?, [0, 2]);
    executor.evict(2)?;
    assert_eq!(warm(&executor)?, [0]);
    Ok(())
}

#[test]
fn bad_sizes_buckets_and_tensors_are_refused() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let invalid = Status::INVALID_ARGUMENT;
    let ragged = [&[2, 2][..], &[2]];
    let made = Executor::options(provider).create(&ragged, swap::<u32, _>(|_| Ok(())));
    refused(made, invalid, "bucket 1 is not of rank 2");
    let executor = executor(provider, |_| Ok(()))?;
    refused(executor.begin(&[1]), invalid, "the rank is 2");
    refused(executor.choose(&[]), invalid, "the rank is 2");
    refused(executor.begin(&[17, 1]), invalid, "bucket");
    refused(executor.prepare(1 << 32), invalid, "2^32");
    let mut run = executor.begin(&[1, 1])?;
    refused(run.input::<u32>(OUTPUT), invalid, "role Input");
    refused(run.output::<u32>(4), invalid, "no tensor 4");
    refused(run.output::<[u8; 3]>(SIZES), invalid, "does not suit");
    Ok(())
}

#[test]
fn while_a_run_lends_its_memory_no_handle_can_begin_another_or_evict() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let executor = executor(provider, |_| Ok(()))?;
    let (other, first) = (executor.clone(), executor.begin(&[1, 1])?);
    refused(other.begin(&[1, 1]), Status::BUSY, "in a run");
    refused(other.evict(0), Status::BUSY, "in a run");
    drop(first);
    drop(executor);
    Ok(run(&other, [1, 1])?)
}

#[test]
fn a_launch_waits_for_the_stream_that_it_is_joined_behind() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let executor = executor(provider, |_| Ok(()))?;
    run(&executor, [1, 1])?;
    let mut run = executor.begin(&[1, 1])?;
    let gate = Gate::shut(stream)?;
    run.join(stream)?;
    Ok(gate.holds_up(|| run.launch())?)
}

#[test]
fn a_panic_in_describe_is_an_error_and_drops_the_model() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let token = Arc::new(());
    let held = Arc::clone(&token);
    let model = swap::<u32, _>(move |_| Ok(_ = Arc::clone(&held)));
    refused(
        Executor::options(provider).create(&[[4]], model),
        Status::CALLBACK,
        "rows and columns",
    );
    assert_eq!(Arc::strong_count(&token), 1);
    Ok(())
}

#[test]
fn an_error_or_a_panic_in_enqueue_leaves_the_executor_usable() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let executor = executor(provider, |capture| match capture.bucket {
        1 => Err(Error::new(Status::UNSUPPORTED, "no kernel for it")),
        2 => panic!("planted"),
        _ => Ok(()),
    })?;
    run(&executor, [1, 1])?;
    refused(executor.prepare(1), Status::UNSUPPORTED, "no kernel for it");
    refused(executor.prepare(2), Status::CALLBACK, "planted");
    run(&executor, [1, 1])?;
    run(&executor, [16, 512])?;
    assert_eq!(warm(&executor)?, [0, 3]);
    Ok(())
}

#[test]
fn a_panic_in_a_replayed_function_fails_that_launch_alone() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let went_on = Arc::new(AtomicBool::new(false));
    let seen = Arc::clone(&went_on);
    let executor = executor(provider, move |capture| {
        let (again, seen) = (AtomicBool::new(false), Arc::clone(&seen));
        capture.launch_host(move || assert!(again.swap(true, SeqCst), "planted"))?;
        capture.launch_host(move || seen.store(true, SeqCst))
    })?;
    let mut run = executor.begin(&[1, 1])?;
    run.input::<u32>(INPUT)?.fill(7);
    refused(run.launch(), Status::CALLBACK, "planted");
    assert_eq!((run.output::<u32>(OUTPUT)?, went_on.load(SeqCst)), (&[0; 32][..], false));
    run.launch()?;
    assert_eq!((run.output::<u32>(OUTPUT)?, went_on.load(SeqCst)), (&[7; 32][..], true));
    Ok(())
}

#[test]
fn replayed_functions_do_not_pile_up_and_go_with_the_executor() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let token = Arc::new(());
    let held = Arc::clone(&token);
    let executor = executor(provider, move |capture| {
        let held = Arc::clone(&held);
        capture.launch_host(move || _ = Arc::clone(&held))
    })?;
    for _ in 0..3 {
        run(&executor, [1, 1])?;
        assert_eq!(Arc::strong_count(&token), 3);
        executor.evict(0)?;
    }
    drop(executor);
    assert_eq!(Arc::strong_count(&token), 1);
    Ok(())
}

#[test]
fn another_claim_evicts_plans_unless_that_is_turned_off() -> Outcome {
    let _scene = Scene::new()?;
    let limit = granule()? as u64;
    for priority in [Some(0), None] {
        let provider = Provider::options(device()).limit_bytes(limit).create()?;
        let options = Executor::options(&provider).eviction_priority(priority);
        let executor = options.create(&BUCKETS, swap::<u32, _>(|_| Ok(())))?;
        run(&executor, [1, 1])?;
        let granted = provider.budget().lease(limit, Claim::default()).is_ok();
        assert_eq!(
            (granted, warm(&executor)?.is_empty()),
            (priority.is_some(), priority.is_some())
        );
        run(&executor, [1, 1])?;
    }
    Ok(())
}
