//! The shape language beyond the tutorials: names, large sizes, generic code, and the macros' manners.

#![deny(warnings)]
#![allow(clippy::type_complexity, reason = "these tests spell out the types that they check")]

mod any_rank;
mod arithmetic;
mod computed;
mod fusion;
mod generated;
mod generic;
mod generic_windows;
mod hygiene;
mod named_axes;
mod names;
mod nn;
mod operators;
mod ops;
mod rarer_ops;
mod rustc;
mod sizes;
mod subscripts;
mod vision;

use std::{
    cell::RefCell,
    panic::{self, AssertUnwindSafe, Location},
    sync::Once,
};

thread_local! {
    /// `Some` while this thread expects a panic; it then holds the place of the last one.
    static PANICKED_AT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Asserts that `body`, written on the caller's line, panics there with a message that holds each of `words`.
#[track_caller]
fn assert_panics<R>(body: impl FnOnce() -> R, words: &[&str]) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            PANICKED_AT.with_borrow_mut(|expected| match (expected, info.location()) {
                (Some(place), Some(location)) => *place = line_of(location),
                _ => report(info),
            });
        }));
    });

    PANICKED_AT.set(Some(String::new()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    let place = PANICKED_AT.take();
    let message = *outcome.err().expect("it should panic").downcast::<String>().expect("a formatted message");
    assert_eq!(place, Some(line_of(Location::caller())), "{message}");
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}

fn line_of(location: &Location<'_>) -> String {
    format!("{}:{}", location.file(), location.line())
}
