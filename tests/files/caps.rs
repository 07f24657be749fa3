//! Caps on the memory and the time that reading a bad file may take.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    time::{Duration, Instant},
};

thread_local!(static LARGEST: Cell<usize> = const { Cell::new(0) });

/// Notes each thread's largest request.
struct Watching;

// SAFETY: `System` does the work.
unsafe impl GlobalAlloc for Watching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: the contracts are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the contracts are the same.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watching = Watching;

/// Runs `body`, which may ask for no more than 1 MiB at once, and take no more than 5 seconds.
#[track_caller]
pub fn capped<T>(body: impl FnOnce() -> T) -> T {
    LARGEST.set(0);
    let (start, outcome) = (Instant::now(), body());
    assert!(LARGEST.get() <= 1 << 20, "allocated {} bytes", LARGEST.get());
    assert!(start.elapsed() < Duration::from_secs(5), "took {:?}", start.elapsed());
    outcome
}
