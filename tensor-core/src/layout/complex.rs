//! The same memory as complex numbers and as their parts, which take half the room each.

use super::{Layout, checked_sizes};
use crate::error::Result;

impl Layout {
    /// The real parts, counted in parts. The imaginary ones lie one further on.
    pub(crate) fn real_parts(&self) -> Self {
        // Only the stride of an axis that is never stepped along can overflow.
        let strides = self.strides.iter().map(|stride| stride.wrapping_mul(2));
        Self::strided(self.sizes, strides.collect(), 2 * self.offset)
    }

    /// Both parts, along a new last axis.
    pub(crate) fn pairs(&self) -> Result<Self> {
        let sizes = checked_sizes(&[&self.sizes[..], &[2]].concat())?;
        let Self { mut strides, offset, .. } = self.real_parts();
        strides.push(1);
        Ok(Self::strided(sizes, strides, offset))
    }

    /// Undoes [`pairs`](Self::pairs), if each pair lies together at an even offset.
    pub(crate) fn unpaired(&self) -> Option<Self> {
        let Self { mut sizes, mut strides, offset, numel, .. } = *self;
        assert_eq!(sizes.pop(), Some(2));
        let are_together = strides.pop() == Some(1) && offset % 2 == 0;
        let steps_evenly = sizes.iter().zip(&strides).all(|(&size, stride)| size == 1 || stride % 2 == 0);
        let halved = strides.iter().map(|stride| stride / 2).collect();
        (numel == 0 || (are_together && steps_evenly)).then(|| Self::strided(sizes, halved, offset / 2))
    }
}
