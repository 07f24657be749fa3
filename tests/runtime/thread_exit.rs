//! Ops that run while their thread drops its thread-locals, where a panic would abort the process.

use std::cell::Cell;
use tenshape::{
    autograd::{GradOptions, grad_using},
    prelude::*,
};

/// Runs `work` on a new thread, and again as that thread drops a thread-local that is older than the library's own.
fn run_and_run_at_thread_exit(work: fn()) {
    struct AtExit(fn());
    impl Drop for AtExit {
        fn drop(&mut self) {
            self.0();
        }
    }
    thread_local!(static LAST: Cell<Option<AtExit>> = const { Cell::new(None) });
    let thread = std::thread::spawn(move || {
        LAST.set(Some(AtExit(work)));
        work();
    });
    thread.join().unwrap();
}

#[test]
fn large_ops_run_in_the_drop_of_a_thread_local() {
    run_and_run_at_thread_exit(|| {
        let x = zeros![3000, 1000];
        assert_eq!(x.exp().mean().item(), 1.0);
        assert_eq!(fuse!((x * x + 1.0).mean()).item(), 1.0);
        assert_eq!(ones![200, 200].matmul(&ones![200, 200]).mean().item(), 200.0);
    });
}

#[test]
fn create_graph_runs_in_the_drop_of_a_thread_local() {
    run_and_run_at_thread_exit(|| {
        let x = zeros![3, requires_grad = true];
        assert_eq!(grad_using(x.tanh().sum(), &x, None, GradOptions::new().create_graph(true)).unwrap(), ones![3]);
    });
}
