//! CUDA does not survive a `fork`: the child inherits the driver's state and our locks, but not their threads.

use crate::error::{Result, ensure};
use std::sync::atomic::{AtomicBool, Ordering};

static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Makes [`check_not_forked`] fail in every child that is forked after this call.
pub(super) fn watch() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            IS_CHILD.store(true, Ordering::Relaxed);
        }
        // SAFETY: the handler only touches an atomic, which is allowed in the child of a threaded process.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}

#[inline]
pub(crate) fn check_not_forked() -> Result<()> {
    ensure!(
        !IS_CHILD.load(Ordering::Relaxed),
        Device,
        "CUDA was started before this process was forked; fork first, or use Python's start method \"spawn\""
    );
    Ok(())
}
