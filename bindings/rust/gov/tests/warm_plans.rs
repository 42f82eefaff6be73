//! Warm runs make no allocation from Rust's heap, on any thread. The C tests count `malloc`.

#[path = "suite/support/swap.rs"]
mod swap;

use gov::{Device, Executor, Pod, Provider, Result};
use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::Arc;
use swap::{launch_and_check, swap, BUCKETS};

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

struct Counting;

// SAFETY: the memory is System's. The provided `realloc` and `alloc_zeroed` call `alloc`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, SeqCst);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static COUNTING: Counting = Counting;

fn allocations_in(body: impl FnOnce() -> Result<()>) -> Result<u64> {
    let before = ALLOCATIONS.load(SeqCst);
    body().map(|()| ALLOCATIONS.load(SeqCst) - before)
}

/// The same on every call. Each is drawn within a random bucket, so that small ones are used too.
fn random_batches() -> [[i64; 2]; 20] {
    let mut state = 1u64;
    let mut below = |bound: i64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as i64 % bound
    };
    std::array::from_fn(|_| {
        let bucket = BUCKETS[below(BUCKETS.len() as i64) as usize];
        bucket.map(|most| 1 + below(most))
    })
}

fn warm_list(executor: &Executor) -> Result<Vec<(usize, u64, u64)>> {
    Ok(executor.warm()?.iter().map(|plan| (plan.bucket, plan.device_bytes, plan.builds)).collect())
}

fn the_same_batches_again_allocate_nothing<T: Pod + PartialEq>(
    provider: &Provider,
    name: &str,
    value: fn(usize) -> T,
) -> Result<()> {
    let calls = Arc::new(AtomicU64::new(0));
    let counter = Arc::clone(&calls);
    let model = swap::<T, _>(move |capture| {
        let counter = Arc::clone(&counter);
        capture.launch_host(move || _ = counter.fetch_add(1, SeqCst))
    });
    let executor = Executor::options(provider).create(&BUCKETS, model)?;
    let run_all = |pass: usize| {
        random_batches().into_iter().enumerate().try_for_each(|(batch, sizes)| {
            let mut run = executor.begin(&sizes)?;
            launch_and_check(&mut run, sizes, |index| value(index + batch + 20 * pass))
        })
    };
    let cold = allocations_in(|| run_all(0))?;
    let (warm, served) = (warm_list(&executor)?, provider.stats()?.allocations);
    assert!(warm.len() > 1 && cold > 0, "{warm:?} were built with {cold} allocations");

    let again = allocations_in(|| run_all(1))?;
    assert_eq!(again, 0, "warm runs in {name} used the heap");
    assert_eq!((warm_list(&executor)?, provider.stats()?.allocations), (warm.clone(), served));
    assert_eq!(calls.load(SeqCst), 40);
    println!("warm plans in {name}: {again} heap allocations; {cold} to warm {} plans", warm.len());
    Ok(())
}

fn the_counter_sees_an_allocation_on_the_streams_thread(provider: &Provider) -> Result<()> {
    let model = swap::<u16, _>(|capture| capture.launch_host(|| drop(black_box(Box::new(1)))));
    let executor = Executor::options(provider).create(&BUCKETS, model)?;
    executor.prepare(0)?;
    assert_eq!(allocations_in(|| executor.begin(&[1, 1])?.launch())?, 1);
    Ok(())
}

fn main() -> Result<()> {
    let provider = Provider::new(match std::env::var("GOV_TEST_DEVICE").as_deref() {
        Ok("fake") => Device::Cuda(0),
        Ok(device) => device.parse()?,
        Err(_) => Device::Host,
    })?;
    the_counter_sees_an_allocation_on_the_streams_thread(&provider)?;
    the_same_batches_again_allocate_nothing(&provider, "F32", |index| index as f32)?;
    // The model only moves its elements, so these are any bits.
    the_same_batches_again_allocate_nothing(&provider, "F16", |index| index as u16)
}
