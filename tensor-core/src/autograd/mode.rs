//! The switch that turns recording off. Each thread has its own.

use std::{cell::Cell, thread::LocalKey};

thread_local! {
    static ENABLED: Cell<bool> = const { Cell::new(true) };
}

/// Whether ops on this thread record a graph: true, except inside [`no_grad`].
#[inline]
pub fn is_grad_enabled() -> bool {
    ENABLED.get()
}

/// Runs `body` without recording a graph, on this thread. Leaves can be written to inside it.
///
/// On a rayon worker, put it inside the innermost parallel call, and never around one. A worker that waits for
/// parallel work runs other tasks meanwhile, and they would record nothing either.
///
/// ```
/// use tenshape::prelude::*;
///
/// let mut w = ones![2, requires_grad = true];
/// assert!(!no_grad(|| &w * 2.0).requires_grad());
/// no_grad(|| w -= 0.5);
/// assert!(w.is_leaf() && w.requires_grad());
/// ```
#[inline]
pub fn no_grad<R>(body: impl FnOnce() -> R) -> R {
    with_grad_enabled(false, body)
}

/// Runs `body` with recording on, even inside [`no_grad`].
///
/// ```
/// use tenshape::{autograd::enable_grad, prelude::*};
///
/// let w = ones![2, requires_grad = true];
/// assert!(no_grad(|| enable_grad(|| &w * 2.0)).requires_grad());
/// ```
#[inline]
pub fn enable_grad<R>(body: impl FnOnce() -> R) -> R {
    with_grad_enabled(true, body)
}

/// Returns the setting from before, which the caller must restore.
#[inline]
pub(super) fn set_grad_enabled(enabled: bool) -> bool {
    ENABLED.replace(enabled)
}

#[inline]
pub(super) fn with_grad_enabled<R>(enabled: bool, body: impl FnOnce() -> R) -> R {
    with_flag(&ENABLED, enabled, body)
}

/// Runs `body` with a flag of this thread set to `value`.
#[inline]
pub(crate) fn with_flag<R>(flag: &'static LocalKey<Cell<bool>>, value: bool, body: impl FnOnce() -> R) -> R {
    /// Restores the flag after a panic too.
    struct Restore(&'static LocalKey<Cell<bool>>, bool);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    let _restore = Restore(flag, flag.replace(value));
    body()
}
