//! Decides when to copy a small slice of a large buffer, rather than return a view.
//!
//! A view keeps its whole buffer alive, and forces the next write to copy all of it. If a matrix is filled row by row
//! from its earlier rows, as a replay buffer is, each row would cost a copy of the whole matrix. So once a slice of a
//! buffer has been written, slices of up to that size are returned as copies.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Array, MAX_INLINE_BYTES, Owner};

/// How a buffer has been sliced, in elements. Only the array that owns the buffer tracks this.
#[derive(Default)]
pub(super) struct PartSizes {
    /// The largest small slice that has been returned as a view.
    shared: AtomicUsize,
    /// Small slices up to this size are returned as copies.
    copy_limit: AtomicUsize,
    /// The elements copied since the last write. Once this exceeds the buffer, copying the buffer once is cheaper.
    copied: AtomicUsize,
}

impl Array {
    /// Whether this is a view of at most a quarter of a buffer that is larger than `MAX_INLINE_BYTES`.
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

    /// Whether this new view should be returned as a copy. Either way, it is counted in the buffer's statistics.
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

    /// Returns the copy limit to set after a write of `written` elements to this array.
    ///
    /// If the buffer is shared, the write will copy it, perhaps because of an earlier view. The limit is then twice the
    /// largest such view, so that growing slices cause few copies of the whole buffer.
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
