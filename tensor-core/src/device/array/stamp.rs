//! A number on a buffer that lasts only while its elements stay as they are, so that an op can tell where they came from.

use super::Array;
use std::sync::atomic::Ordering;

impl Array {
    /// Puts `stamp`, which is not 0, on the buffer, if this array is all of it in order.
    pub(crate) fn stamp(&self, stamp: u64) {
        if self.is_whole_buffer() {
            self.root().header().stamp.store(stamp, Ordering::Relaxed);
        }
    }

    /// The stamp of the array that had these same elements in this order, in any shape.
    pub(crate) fn read_stamp(&self) -> Option<u64> {
        let stamp = self.root().header().stamp.load(Ordering::Relaxed);
        (stamp != 0 && self.is_whole_buffer()).then_some(stamp)
    }

    fn is_whole_buffer(&self) -> bool {
        let root = self.root();
        let is_plain = !self.is_foreign() && !self.is_batched() && self.dtype() == root.dtype();
        is_plain && self.layout().is_contiguous() && root.layout().is_contiguous() && self.numel() == root.numel()
    }
}
