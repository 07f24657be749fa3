//! Detects writes that would be lost, such as `x.t().mul_(2.0);`. In PyTorch that changes `x`, but here it does not.
//!
//! Rust allows `&mut` of a temporary, so this can only be detected at run time. A view records the call that made it.
//! If the same statement writes to it before anything reads it, it is assumed to be a temporary. Dropping it without
//! reading it is then an error.

use std::{
    panic::Location,
    sync::atomic::{AtomicBool, Ordering},
};

use super::Array;
use crate::{catch::raise, error::error};

/// A call in the user's source.
pub(crate) type CallSite = &'static Location<'static>;

#[derive(Default)]
pub(super) struct Provenance {
    viewed_at: Option<CallSite>,
    pub(super) is_written: bool,
    /// Whether nothing has used the elements since the view was made or last written.
    is_unread: AtomicBool,
}

impl Provenance {
    #[inline]
    fn unread_view(&self) -> Option<CallSite> {
        self.viewed_at.filter(|_| self.is_unread.load(Ordering::Relaxed))
    }

    /// Where the view was made, if dropping it loses a write.
    #[inline]
    pub(super) fn lost_write(&self) -> Option<CallSite> {
        self.unread_view().filter(|_| self.is_written)
    }
}

impl Array {
    /// The call that made this array, if it is a view that nothing has read.
    #[inline]
    pub(crate) fn unread_view(&self) -> Option<CallSite> {
        self.header().provenance.unread_view()
    }

    /// Records that the call at `site` returned this array as a view of another.
    #[inline]
    pub(crate) fn mark_as_view(&mut self, site: CallSite) {
        *self.own_provenance() = Provenance { viewed_at: Some(site), is_written: false, is_unread: true.into() };
    }

    /// Records a write by the call at `site`. `viewed_at` is what [`unread_view`](Self::unread_view) returned earlier.
    #[inline]
    pub(crate) fn mark_as_written(&mut self, viewed_at: Option<CallSite>, site: CallSite) {
        if viewed_at.is_some_and(|viewed_at| is_one_statement(viewed_at, site)) && self.numel() > 0 {
            *self.own_provenance() = Provenance { viewed_at, is_written: true, is_unread: true.into() };
        }
    }

    #[inline]
    pub(crate) fn mark_as_read(&self) {
        let is_unread = &self.header().provenance.is_unread;
        // Loading first avoids contention on the cache line when threads share the array.
        if is_unread.load(Ordering::Relaxed) {
            is_unread.store(false, Ordering::Relaxed);
        }
    }

    #[inline]
    fn own_provenance(&mut self) -> &mut Provenance {
        if self.header().references.load(Ordering::Acquire) != 1 {
            *self = self.view_with(*self.layout(), self.header().access);
        }
        // SAFETY: this is the only reference to the header, and it is borrowed mutably.
        unsafe { &mut self.0.as_mut().provenance }
    }
}

/// Whether the two calls are on one line, or are nearby calls of a method chain that rustfmt has split over lines.
///
/// Identical sites do not count: all the calls inside a macro or a `#[track_caller]` function have the same site.
fn is_one_statement(view: CallSite, write: CallSite) -> bool {
    let is_near = match write.line().wrapping_sub(view.line()) {
        0 => view.column() != write.column(),
        lines_down => lines_down <= 2 && view.column() == write.column(),
    };
    is_near && view.file() == write.file()
}

/// Reports the view that was made at `site`, written, and dropped unread.
#[cold]
pub(super) fn report(site: CallSite) {
    // If another panic is unwinding, the statement never finished, and a second panic would abort.
    if !std::thread::panicking() {
        raise(error!(
            Value,
            "the write at {site} is lost: it changed a temporary view or copy, and not the tensor that it came from. \
             Write to a part with `slice!(x[..] = value)` or `slice!(x[..] *= value)`, to a gradient with `set_grad`, \
             to a tracked tensor with `data_mut`, to a buffer with `set`, and to a model with `named_parameters_mut`"
        ));
    }
}
