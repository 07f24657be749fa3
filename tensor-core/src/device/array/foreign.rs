//! Memory that another library owns, and may change between any two ops.
//!
//! Foreign memory always counts as shared, so no op reuses it for a result, and code that needs its values to stay
//! fixed takes a [`snapshot`](Array::snapshot). A write to a [`ReadOnly`](Access::ReadOnly) array copies it first, as
//! for any shared array. Only a [`WriteThrough`](Access::WriteThrough) array is written in place.

use super::Array;
use crate::layout::Layout;

/// Who owns an array's memory, and whether the array may write to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Own,
    /// A part of a mapped file. It is never written, and is trusted not to change, so it does not count as foreign.
    #[cfg(feature = "gguf")]
    Mapped,
    ReadOnly,
    /// The layout must not overlap itself. Clones and views are `ReadOnly`, so only one array can write.
    WriteThrough,
}

impl Array {
    /// Wraps memory of `device` whose first element is at `start`.
    ///
    /// # Safety
    /// While `keeper` lives, the elements of `layout` must be aligned and valid, and nothing may write them while an op
    /// uses them. For `WriteThrough` they must also be writable, and `layout` must not overlap itself.
    #[cfg(any(feature = "ndarray", feature = "python"))]
    pub(crate) unsafe fn foreign(
        start: std::ptr::NonNull<u8>,
        layout: Layout,
        (dtype, device): (crate::DType, crate::Device),
        access: Access,
        keeper: impl std::any::Any + Send + Sync,
    ) -> Self {
        debug_assert!(layout.offset() == 0 && access != Access::Own);
        debug_assert!(access != Access::WriteThrough || layout.is_non_overlapping());
        Self::new(layout, (dtype, device, access), super::Owner::Adopted(Box::new(keeper)), Some(start), 0)
    }

    /// Wraps a part of a file's map. A write copies it first.
    ///
    /// # Safety
    /// While `keeper` lives, `bytes` must stay mapped. They must hold the dense `layout` in aligned and valid elements.
    #[cfg(feature = "gguf")]
    pub(crate) unsafe fn mapped(
        bytes: &[u8],
        layout: Layout,
        dtype: crate::DType,
        keeper: impl std::any::Any + Send + Sync,
    ) -> Self {
        let (start, owner) = (std::ptr::NonNull::from(bytes).cast(), super::Owner::Adopted(Box::new(keeper)));
        Self::new(layout, (dtype, crate::Device::Cpu, Access::Mapped), owner, Some(start), 0)
    }

    /// The object that keeps the memory alive, if its type is `K`.
    #[cfg(feature = "python")]
    pub(crate) fn keeper<K: 'static>(&self) -> Option<&K> {
        if let super::Owner::Adopted(keeper) = &self.root().header().owner { keeper.downcast_ref() } else { None }
    }

    #[inline]
    pub(crate) fn is_foreign(&self) -> bool {
        self.header().access >= Access::ReadOnly
    }

    #[inline]
    pub(crate) fn writes_through(&self) -> bool {
        self.header().access == Access::WriteThrough
    }

    #[cold]
    pub(super) fn read_only_view(&self) -> Self {
        self.view(Layout::clone)
    }

    /// If this array writes through, returns a second handle that does too. Keep it only for the length of one op.
    #[inline]
    pub(crate) fn writer(&self) -> Option<Self> {
        self.writes_through().then(|| self.retain())
    }

    /// Adopts the layout of `view` and returns true, if `view` shares this buffer. `view` must not overlap itself.
    pub(crate) fn follow(&mut self, view: &Self) -> bool {
        let is_view = view.shares_buffer(self) && !view.is_batched();
        if is_view {
            *self = self.view_with(*view.layout(), self.header().access);
        }
        is_view
    }

    /// Whether this array writes through, and an elementwise kernel can safely write it while reading `operands`.
    #[inline]
    pub(crate) fn can_take_result_of<'a>(&self, mut operands: impl Iterator<Item = &'a Self>) -> bool {
        let place = |x: &Self| (x.start(), x.dtype(), *x.sizes(), *x.layout().strides());
        self.writes_through()
            && self.layout().is_dense()
            && operands.all(|operand| place(operand) == place(self) || !operand.may_overlap(self))
    }

    /// Compares addresses rather than buffers, since the same foreign memory can be imported more than once.
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|array| {
            let (span, itemsize) = (array.layout().span(), array.dtype().itemsize() as isize);
            let address = |offset: isize| array.header().buffer.addr().get().wrapping_add_signed(offset * itemsize);
            address(span.start)..address(span.end)
        });
        one.start < other.end && other.start < one.end
    }
}
