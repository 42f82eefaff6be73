//! Counts Rust's heap. The C tests count the library's own.

use crate::support::*;
use gov::{Stream, Tag};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: the memory is System's.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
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

#[test]
fn the_low_level_path_makes_no_heap_allocation() -> Outcome {
    let Scene { provider, .. } = &Scene::new()?;
    let stream = Stream::options(provider).no_capture().create()?;
    let before = ALLOCATIONS.get();
    for bytes in 64..4096 {
        let buffer = provider.allocate(bytes, 256, Some(&stream), Tag::NONE)?;
        provider.deallocate(&buffer, Some(&stream))?;
    }
    assert_eq!(ALLOCATIONS.get(), before);

    // An error is boxed, which shows that the counter counts.
    provider.allocate(8, 3, Some(&stream), Tag::NONE).unwrap_err();
    assert!(ALLOCATIONS.get() > before);
    Ok(())
}
