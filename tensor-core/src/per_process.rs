//! Statics that start afresh in the child of a `fork`.
//!
//! The child has only the thread that forked. A lock that another thread held stays held there, and a `OnceLock` that
//! one was filling is never filled. So nothing here waits for another thread.

use std::{
    marker::PhantomData,
    ptr,
    sync::atomic::{AtomicPtr, AtomicUsize, Ordering},
};

/// Differs between a process and each of its descendants. Reading the process's id would cost a system call.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// A value that each process makes on first use, and never drops.
pub(crate) struct PerProcess<T> {
    entry: AtomicPtr<Entry<T>>,
    /// It is shared between threads just if `T` can be.
    value: PhantomData<T>,
}

struct Entry<T> {
    generation: usize,
    value: T,
}

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self { entry: AtomicPtr::new(ptr::null_mut()), value: PhantomData }
    }

    /// This process's value. `make` is shown the parent's, if any, and must not wait for its locks. Threads that race
    /// may each call `make`, and one wins.
    #[inline]
    pub(crate) fn get(&self, make: fn(Option<&T>) -> T) -> &T {
        let seen = self.entry.load(Ordering::Acquire);
        // SAFETY: an entry is never freed once it is published.
        match unsafe { seen.as_ref() } {
            Some(entry) if entry.generation == GENERATION.load(Ordering::Relaxed) => &entry.value,
            inherited => self.replace(seen, make(inherited.map(|entry| &entry.value))),
        }
    }

    #[cold]
    fn replace(&self, seen: *mut Entry<T>, value: T) -> &T {
        // A child inherits the handler.
        if seen.is_null() {
            count_forks();
        }
        let made = Box::into_raw(Box::new(Entry { generation: GENERATION.load(Ordering::Relaxed), value }));
        // SAFETY: an entry is never freed once it is published, and one that lost the race was seen by no other thread.
        unsafe {
            match self.entry.compare_exchange(seen, made, Ordering::AcqRel, Ordering::Acquire) {
                Ok(_) => &(*made).value,
                Err(winner) => {
                    drop(Box::from_raw(made));
                    &(*winner).value
                }
            }
        }
    }
}

/// Calling it twice does no harm, since only a change in the count matters.
fn count_forks() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            GENERATION.fetch_add(1, Ordering::Relaxed);
        }
        // SAFETY: the handler only touches an atomic, which is allowed in the child of a threaded process.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}
