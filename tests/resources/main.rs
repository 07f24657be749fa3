//! What the whole process holds on to: cached buffers, and the time of idle threads.
//!
//! The cache and the threads are shared, so the tests take turns, in a binary of their own.

#[cfg(target_os = "linux")]
mod child;
#[cfg(target_os = "linux")]
mod containers;
#[cfg(target_os = "linux")]
mod forks;

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};
use tenshape::{empty_cache, prelude::*};

const MIB: usize = 1 << 20;

static LIVE: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: the system allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        #[cfg(target_os = "linux")]
        forks::stop_if_asked();
        LIVE.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        #[cfg(target_os = "linux")]
        forks::stop_if_asked();
        LIVE.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn the_cache_stays_near_the_peak_and_under_its_cap_and_can_be_emptied() {
    let _turn = take_turn();
    empty_cache();
    let before = LIVE.load(Ordering::Relaxed);
    let held = || LIVE.load(Ordering::Relaxed).saturating_sub(before);
    let (mut bytes, mut most) = (40_000, 0);
    // Too far apart to share blocks, and over 1 GiB in all.
    while bytes < 160 * MIB {
        drop(zeros![bytes, dtype = u8]);
        most = most.max(held());
        bytes += bytes / 8;
    }
    // A block is padded by up to a huge page, which is never touched.
    assert!(most <= (160 + 16 + 16) * MIB, "{} MiB", most / MIB);
    drop([(); 10].map(|()| zeros![64 * MIB, dtype = u8]));
    assert!((512 * MIB..=(512 + 24) * MIB).contains(&held()), "{} MiB", held() / MIB);
    empty_cache();
    assert!(held() < MIB, "{} bytes", held());
}

#[test]
fn smaller_tensors_reuse_larger_buffers_until_too_much_is_spare() {
    let _turn = take_turn();
    empty_cache();
    let (before, mut kept) = (LIVE.load(Ordering::Relaxed), Vec::new());
    for round in 0..12 {
        let large = zeros![32 * MIB, dtype = u8].data_ptr();
        kept.push(zeros![8 * MIB, dtype = u8]);
        // Each leaves 24 MiB spare, of at most 32.
        assert_eq!(kept[round].data_ptr() == large, round < 1);
    }
    assert!(LIVE.load(Ordering::Relaxed) < before + (12 * 8 + 32 + 32 + 32) * MIB);
}

#[test]
fn a_fused_formula_and_its_gradient_allocate_only_their_results() {
    let _turn = take_turn();
    let (x, w) = (ones![512, 1000], ones![1000, requires_grad = true]);
    empty_cache();
    let before = LIVE.load(Ordering::Relaxed);
    fuse!(((w * x).tanh() - x).square().mean()).backward();
    // A temporary of this size would be in the cache now.
    assert!(LIVE.load(Ordering::Relaxed) < before + 4 * x.numel() / 8);
}

#[cfg(target_os = "linux")]
#[test]
fn idle_threads_sleep() {
    use std::{fs, thread, time::Duration};

    /// For each of the library's threads, whether it is asleep and how often it has left its core.
    fn workers() -> Vec<(bool, String)> {
        let tasks = fs::read_dir("/proc/self/task").unwrap();
        let statuses = tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
        let switches = |status: &str| status.lines().filter(|line| line.contains("ctxt_switches")).collect();
        let ours = statuses.filter(|status| status.starts_with("Name:\ttenshape-"));
        ours.map(|status| (status.contains("State:\tS"), switches(&status))).collect()
    }

    let _turn = take_turn();
    tenshape::set_num_threads(3);
    assert_eq!(ones![1_000_000].mul(2).sum().item(), 2e6);
    // A busy machine may take a while to let them finish.
    let is_quiet = |_| {
        let before = workers();
        thread::sleep(Duration::from_millis(200));
        before.len() >= 2 && before.iter().all(|(is_asleep, _)| *is_asleep) && workers() == before
    };
    assert!((0..50).any(is_quiet), "{:?}", workers());
}
