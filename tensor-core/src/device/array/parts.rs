//! Decides when a small part of a large buffer is better copied than shared.
//!
//! A view keeps its whole buffer alive, and makes the next write copy all of it. For a matrix that is filled row by
//! row from earlier rows, such as a replay buffer, that would cost a copy of the matrix for each row. So a buffer that
//! has been written in parts hands out parts of that size as copies.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Array, MAX_INLINE_BYTES, Owner};

/// How the parts of a buffer have been used, in elements. Only the array that owns the buffer keeps count.
#[derive(Default)]
pub(super) struct PartSizes {
    /// The largest small part that has been handed out as a view.
    shared: AtomicUsize,
    /// Small parts up to this size are handed out as copies.
    copy_limit: AtomicUsize,
    /// How much has been copied since the last write. Past the size of the buffer, one copy of that would be cheaper.
    copied: AtomicUsize,
}

impl Array {
    /// Whether this is a view of at most a quarter of a buffer that is too large to overlook.
    #[inline]
    pub(crate) fn is_small_part(&self) -> bool {
        matches!(&self.header().owner, Owner::Base(root) if self.is_small_part_of(root))
    }

    #[inline(never)]
    fn is_small_part_of(&self, root: &Self) -> bool {
        root.numel().saturating_mul(root.dtype().itemsize()) > MAX_INLINE_BYTES
            && self.layout().unexpanded().numel() <= root.numel() / 4
            && !self.is_foreign()
    }

    /// Whether this new view should be handed out as a copy. If not, its buffer takes note of it.
    pub(crate) fn is_better_copied(&self) -> bool {
        if !self.is_small_part() {
            return false;
        }
        let (sizes, numel) = (&self.root().header().part_sizes, self.numel());
        if numel <= sizes.copy_limit.load(Relaxed) && sizes.copied.load(Relaxed) < self.root().numel() {
            sizes.copied.fetch_add(numel, Relaxed);
            return true;
        }
        if numel > sizes.shared.load(Relaxed) {
            sizes.shared.fetch_max(numel, Relaxed);
        }
        false
    }

    /// The size up to which parts are to be copied, once `written` elements of this array have been written.
    ///
    /// If the buffer is shared, the write is about to copy it, and any view that was handed out may be the cause.
    /// The limit is then twice the largest, so that slices which grow cause few such copies.
    pub(crate) fn copy_limit_after(&mut self, written: usize) -> usize {
        let is_shared = !self.is_unshared();
        let sizes = &self.root().header().part_sizes;
        let written = if written <= self.numel() / 4 { written } else { 0 };
        written.max(sizes.copy_limit.load(Relaxed)).max(if is_shared { 2 * sizes.shared.load(Relaxed) } else { 0 })
    }

    pub(crate) fn set_copy_limit(&self, numel: usize) {
        let sizes = &self.root().header().part_sizes;
        sizes.copy_limit.store(numel, Relaxed);
        sizes.copied.store(0, Relaxed);
    }
}
