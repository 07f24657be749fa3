//! Memory that another library owns, and may change between any two ops.
//!
//! It never counts as unshared, so no op takes it for a result, and whatever must keep its values takes a
//! [`snapshot`](Array::snapshot). A write moves a [`ReadOnly`](Access::ReadOnly) array to memory of its own, as it
//! does any shared one. Only a [`WriteThrough`](Access::WriteThrough) array is written where it is.

use super::Array;
use crate::layout::Layout;

/// Whose memory an array is in, and where writes to the array go.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Own,
    ReadOnly,
    /// Its layout repeats no element. Clones and views of it are `ReadOnly`, so the right to write never spreads.
    WriteThrough,
}

impl Array {
    /// An array over main memory, whose first element is at `start`.
    ///
    /// # Safety
    /// While `keeper` lives, the elements of `layout` are aligned, valid, and not written while an op uses them.
    /// For `WriteThrough` they may also be written, and `layout` repeats none.
    #[cfg(any(feature = "ndarray", feature = "python"))]
    pub(crate) unsafe fn foreign(
        start: std::ptr::NonNull<u8>,
        layout: Layout,
        dtype: crate::DType,
        access: Access,
        keeper: impl std::any::Any + Send + Sync,
    ) -> Self {
        debug_assert!(layout.offset() == 0 && access != Access::Own);
        debug_assert!(access != Access::WriteThrough || layout.repeats_nothing());
        Self::new(layout, (dtype, crate::Device::Cpu, access), super::Owner::Adopted(Box::new(keeper)), Some(start), 0)
    }

    /// What keeps the memory alive, if that is a `K`.
    #[cfg(feature = "python")]
    pub(crate) fn keeper<K: 'static>(&self) -> Option<&K> {
        if let super::Owner::Adopted(keeper) = &self.root().header().owner { keeper.downcast_ref() } else { None }
    }

    #[inline]
    pub(crate) fn is_foreign(&self) -> bool {
        self.header().access != Access::Own
    }

    #[inline]
    pub(crate) fn writes_through(&self) -> bool {
        self.header().access == Access::WriteThrough
    }

    #[cold]
    pub(super) fn read_only_view(&self) -> Self {
        self.view(Layout::clone)
    }

    /// A second array that writes through, if this one does, for the length of one op.
    #[inline]
    pub(crate) fn writer(&self) -> Option<Self> {
        self.writes_through().then(|| self.retain())
    }

    /// Takes on the layout of `view`, if that is a view of the same buffer. It must repeat no element.
    pub(crate) fn follow(&mut self, view: &Self) -> bool {
        let is_view = view.root().0 == self.root().0;
        if is_view {
            *self = self.view_with(*view.layout(), self.header().access);
        }
        is_view
    }

    /// Whether it writes through, and an elementwise kernel may do so while it reads `operands`.
    #[inline]
    pub(crate) fn can_take_result_of<'a>(&self, mut operands: impl Iterator<Item = &'a Self>) -> bool {
        let place = |x: &Self| (x.start(), x.dtype(), *x.sizes(), *x.layout().strides());
        self.writes_through()
            && self.layout().is_dense()
            && operands.all(|operand| place(operand) == place(self) || !operand.may_overlap(self))
    }

    /// Goes by addresses, since one stretch of foreign memory can come in any number of times.
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|array| {
            let (span, itemsize) = (array.layout().span(), array.dtype().itemsize() as isize);
            let address = |offset: isize| array.header().buffer.addr().get().wrapping_add_signed(offset * itemsize);
            address(span.start)..address(span.end)
        });
        one.start < other.end && other.start < one.end
    }
}
