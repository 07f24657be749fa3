//! Runs code when the process ends well.
//!
//! A rank that fails must not wait for the others. It just ends, and the launcher then ends the job.

use std::ffi::c_int;

/// Calls `finish` if the process exits with status 0. Like C's `atexit`, it runs later registrations first.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(super) fn on_success(finish: extern "C" fn()) {
    unsafe extern "C" {
        safe fn on_exit(handler: extern "C" fn(c_int, extern "C" fn()), argument: extern "C" fn()) -> c_int;
    }
    extern "C" fn handler(status: c_int, finish: extern "C" fn()) {
        if status == 0 {
            finish();
        }
    }
    on_exit(handler, finish);
}

/// Only glibc tells the status. Elsewhere the others learn of a failed rank at their next collective, and end then.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn on_success(finish: extern "C" fn()) {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    atexit(finish);
}
