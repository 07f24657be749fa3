//! Runs part of a test in the child of a `fork`.

use std::{
    io::{self, Write},
    panic::{self, AssertUnwindSafe},
};

/// Fails if `body` panics or hangs. The child has this thread alone.
#[track_caller]
pub fn in_forked_child(body: impl FnOnce()) {
    const SECONDS_TO_HANG: u32 = 60;
    // SAFETY: the child runs code that is meant to survive a fork, and ends without returning to the test harness.
    let child = unsafe { libc::fork() };
    assert!(child >= 0, "{}", io::Error::last_os_error());
    if child == 0 {
        // SAFETY: the signal only ends the child.
        unsafe { libc::alarm(SECONDS_TO_HANG) };
        // The harness's capture of the message would end with the child.
        panic::set_hook(Box::new(|panic| _ = writeln!(io::stderr(), "in the child: {panic}")));
        let failed = panic::catch_unwind(AssertUnwindSafe(body)).is_err();
        // SAFETY: it has no conditions.
        unsafe { libc::_exit(failed.into()) };
    }
    let mut status = 0;
    // SAFETY: it writes one integer.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert!(status != libc::SIGALRM, "the child hung");
    assert_eq!(status, 0, "the child failed");
}
