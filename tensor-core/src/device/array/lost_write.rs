//! Finds writes that would be lost, such as `x.t().mul_(2.0);`, which in PyTorch changes `x`.
//!
//! Rust lends a temporary as `&mut` as readily as a variable, so only run time can tell. A view remembers the call
//! that made it. It is taken for a temporary if it is written in the same statement, before anything has read it.
//! Dropping it is then an error, unless it has been read since.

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

    /// Notes that the call at `site` gave this array as a view of another.
    #[inline]
    pub(crate) fn mark_as_view(&mut self, site: CallSite) {
        *self.own_provenance() = Provenance { viewed_at: Some(site), is_written: false, is_unread: true.into() };
    }

    /// Notes a write by the call at `site`. `viewed_at` is what [`unread_view`](Self::unread_view) gave before it.
    #[inline]
    pub(crate) fn mark_as_written(&mut self, viewed_at: Option<CallSite>, site: CallSite) {
        if viewed_at.is_some_and(|viewed_at| is_one_statement(viewed_at, site)) && self.numel() > 0 {
            *self.own_provenance() = Provenance { viewed_at, is_written: true, is_unread: true.into() };
        }
    }

    #[inline]
    pub(crate) fn mark_as_read(&self) {
        let is_unread = &self.header().provenance.is_unread;
        // The load keeps threads that share an array from fighting over its cache line.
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

/// Whether the calls are on one line, or are close links of a method chain that rustfmt has set one below the other.
///
/// All the calls in a macro or a `#[track_caller]` function have the very same site, which tells nothing.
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
    // While another panic unwinds, the statement was cut short, and a second panic would abort.
    if !std::thread::panicking() {
        raise(error!(
            Value,
            "the write at {site} is lost: it changed a temporary view or copy, and not the tensor that it came from. \
             Write to a part with `slice!(x[..] = value)` or `slice!(x[..] *= value)`, to a gradient with `set_grad`, \
             to a tracked tensor with `data_mut`, to a buffer with `set`, and to a model with `named_parameters_mut`"
        ));
    }
}
