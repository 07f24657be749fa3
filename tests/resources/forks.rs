//! The child of a `fork` runs large ops on threads of its own, whatever the parent's threads were doing.

use crate::{LIVE, MIB, child::in_forked_child, take_turn};
use std::{
    cell::Cell,
    fs,
    sync::{Barrier, atomic::Ordering},
    thread,
};
use tenshape::{empty_cache, get_num_threads, prelude::*, set_num_threads};

const THREADS: usize = 3;

thread_local! {
    /// How many more calls of the allocator this thread makes before it stops in one.
    static CALLS_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Passed once when the thread has stopped, and again to let it go on.
static GATE: Barrier = Barrier::new(2);

/// The allocator calls this, which lets a test stop a thread inside the library, with its locks held.
pub fn stop_if_asked() {
    if CALLS_LEFT.replace(CALLS_LEFT.get().and_then(|left| left.checked_sub(1))) == Some(0) {
        GATE.wait();
        GATE.wait();
    }
}

fn large_op() {
    assert_eq!(ones![300_000].mul(2).sum().item(), 6e5);
}

/// The kernel's line of statistics for each thread of this process.
fn thread_stats() -> impl Iterator<Item = String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("stat")).ok())
}

/// In a child, which has no other threads.
fn assert_has_workers() {
    large_op();
    assert_eq!(get_num_threads(), THREADS);
    assert!(thread_stats().count() >= THREADS);
}

#[test]
fn a_child_and_its_own_child_share_large_ops_among_their_threads() {
    /// How many threads besides the first have been charged any time on a core.
    fn busy_workers() -> usize {
        thread_stats().filter(|stat| stat.contains("(tenshape-") && stat.split(' ').nth(13) != Some("0")).count()
    }
    // It ends as soon as the workers have worked, and otherwise counts as a hang.
    let keep_workers_busy = || {
        assert_has_workers();
        while busy_workers() < THREADS - 1 {
            large_op();
        }
    };

    // A thread that is starting holds a lock of the standard library's, which no thread could start without.
    let wait_until_others_sleep = || {
        while thread_stats().filter(|stat| !stat.contains(") S ")).count() > 1 {
            thread::yield_now();
        }
    };

    let _turn = take_turn();
    set_num_threads(THREADS);
    large_op();
    wait_until_others_sleep();
    in_forked_child(|| {
        keep_workers_busy();
        wait_until_others_sleep();
        in_forked_child(keep_workers_busy);
    });
    large_op();
}

#[test]
fn a_child_does_not_wait_for_a_thread_that_was_inside_the_library() {
    let _turn = take_turn();
    set_num_threads(THREADS);
    // Each of these allocates or frees while it holds a lock, or while workers are at its job.
    let works: [fn(); 3] = [large_op, empty_cache, || set_num_threads(THREADS)];
    for work in works {
        for calls in 0.. {
            large_op();
            let was_stopped = thread::scope(|scope| {
                let parent = scope.spawn(|| {
                    CALLS_LEFT.set(Some(calls));
                    work();
                    let was_stopped = CALLS_LEFT.take().is_none();
                    if !was_stopped {
                        CALLS_LEFT.set(Some(0));
                        stop_if_asked();
                    }
                    was_stopped
                });
                GATE.wait();
                let child = std::panic::catch_unwind(|| in_forked_child(assert_has_workers));
                GATE.wait();
                assert!(child.is_ok(), "the fork came after {calls} calls of the allocator");
                parent.join().unwrap()
            });
            if !was_stopped {
                assert!(calls > 0);
                break;
            }
        }
    }
}

#[test]
fn a_child_lets_go_of_the_buffers_that_its_parent_had_cached() {
    let _turn = take_turn();
    drop(empty![64 * MIB, dtype = u8]);
    let before = LIVE.load(Ordering::Relaxed);
    in_forked_child(|| {
        drop(empty![MIB, dtype = u8]);
        assert!(LIVE.load(Ordering::Relaxed) < before - 32 * MIB);
    });
}
