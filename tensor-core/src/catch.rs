//! The typed API's panics, and the way back from one to its [`Error`].
//!
//! A panic's payload is its message, which is what `should_panic` and the default hook read. The error's kind travels
//! beside it, and is found again by a hash of the message.

use std::{
    cell::Cell,
    collections::VecDeque,
    hash::{DefaultHasher, Hash, Hasher},
    panic::{self, AssertUnwindSafe},
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{
    call_graph::indirectly,
    error::{Error, ErrorKind, Result},
    per_process::PerProcess,
};

/// Turns an error into a panic at the line of the user's call.
pub trait OrPanic<V> {
    fn or_panic(self) -> V;
}

impl<V> OrPanic<V> for Result<V> {
    #[inline]
    #[track_caller]
    fn or_panic(self) -> V {
        match self {
            Ok(value) => value,
            Err(error) => raise(error),
        }
    }
}

/// As `assert!`, with an error of the given kind that [`catch`] can return.
macro_rules! require {
    ($holds:expr, $($error:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            $crate::catch::raise($crate::error::error!($($error)+));
        }
    };
}
pub(crate) use require;

#[derive(Clone, Copy)]
struct Raised {
    message_hash: u64,
    kind: ErrorKind,
}

thread_local! {
    /// `None` outside [`catch`]. Inside it, the last error that this thread raised, which other threads cannot crowd out.
    static CATCHING: Cell<Option<Option<Raised>>> = const { Cell::new(None) };
}

/// The last errors of all threads, since rayon hands a panic on to the thread that waits for it.
fn recent() -> MutexGuard<'static, VecDeque<Raised>> {
    static RECENT: PerProcess<Mutex<VecDeque<Raised>>> = PerProcess::new();
    RECENT.get(|_| Mutex::default()).lock().unwrap_or_else(PoisonError::into_inner)
}

const MAX_RECENT: usize = 1024;

#[cold]
#[track_caller]
pub(crate) fn raise(error: Error) -> ! {
    panic!("{}", indirectly(|| report(error)))
}

/// Notes the error's kind and returns its message. Inside [`catch`] it unwinds instead.
fn report(error: Error) -> String {
    let message = error.to_string();
    let raised = Raised { message_hash: hash(&message), kind: error.kind() };
    let mut recent = recent();
    recent.truncate(MAX_RECENT - 1);
    recent.push_front(raised);
    drop(recent);
    if CATCHING.get().is_some() && cfg!(panic = "unwind") {
        CATCHING.set(Some(Some(raised)));
        // This skips the panic hook, so nothing is printed.
        panic::resume_unwind(Box::new(message));
    }
    message
}

/// Runs `body`, and returns the [`Error`] of any op that panics in it, so that a bad request need not end a server.
///
/// Nothing is printed for an op on this thread. The panic of an op on another thread is caught if it is handed on as
/// it is, as rayon does. Any other panic goes on unwinding. The op that failed has changed
/// nothing, but what `body` did before it stays done. With `panic = "abort"` nothing can be caught: use
/// [`DynTensor`](crate::DynTensor), whose ops return their errors.
///
/// ```
/// use tenshape::{ErrorKind, nn::Embedding, prelude::*};
///
/// let table = Embedding::<dim![10], dim![4]>::default();
/// let error = tenshape::catch(|| table.forward(&tensor![10])).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Index);
/// assert!(tenshape::catch(|| table.forward(&tensor![9])).is_ok());
/// ```
pub fn catch<R>(body: impl FnOnce() -> R) -> Result<R> {
    let outer = CATCHING.replace(Some(None));
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    let own = CATCHING.replace(outer).flatten();
    outcome.map_err(|payload| {
        let error = payload.downcast_ref::<String>().and_then(|message| error_of(message, own));
        error.unwrap_or_else(|| panic::resume_unwind(payload))
    })
}

/// The error that was raised with this message, if one was.
fn error_of(message: &str, own: Option<Raised>) -> Option<Error> {
    let message_hash = hash(message);
    let raised = own.iter().chain(&*recent()).copied().find(|raised| raised.message_hash == message_hash)?;
    Some(Error::new(raised.kind, message))
}

fn hash(message: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    message.hash(&mut hasher);
    hasher.finish()
}
