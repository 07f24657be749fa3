//! Turns an array's buffer back into a `Vec`.

use super::{Array, Owner};
use crate::{dtype::Element, layout::Layout};
use std::mem;

impl Array {
    /// Takes the buffer as a `Vec` without copying, and returns it with this array's layout in it. Returns the array as
    /// the error if its buffer is shared, inline, or of another dtype.
    pub(crate) fn into_vec<T: Element>(mut self) -> Result<(Vec<T>, Layout), Self> {
        assert_eq!(self.dtype(), T::DTYPE);
        self.mark_as_read();
        // If a type's size exceeds its alignment, a block's padding may not be a whole number of elements.
        let can_move = match self.root().header().owner {
            Owner::Adopted(_) => true,
            Owner::Block(_) => size_of::<T>() == align_of::<T>(),
            Owner::Inline | Owner::Gpu(_) | Owner::Base(_) | Owner::Batched(..) => false,
        };
        if !can_move || self.root().dtype() != T::DTYPE || !self.is_unshared() {
            return Err(self);
        }
        let (layout, buffer) = (*self.layout(), self.header().buffer.cast::<T>());
        // SAFETY: nothing else refers to the root, and its elements are not read again.
        match unsafe { mem::replace(&mut (*self.root().0.as_ptr()).owner, Owner::Inline) } {
            Owner::Adopted(vector) => Ok((*vector.downcast().expect("an array adopts a vector of its dtype"), layout)),
            Owner::Block(block) => {
                let (base, allocation) = block.into_raw();
                // SAFETY: the block was allocated with `T`'s alignment and a multiple of its size. The root was dense
                // and written in full, so once the padding is zeroed, everything up to the last element is a `T`.
                unsafe {
                    let padding = buffer.offset_from_unsigned(base.cast());
                    base.cast::<T>().write_bytes(0, padding);
                    let (length, capacity) = (padding + layout.span().end as usize, allocation.size() / size_of::<T>());
                    Ok((Vec::from_raw_parts(base.cast().as_ptr(), length, capacity), layout.shifted(padding as isize)))
                }
            }
            Owner::Inline | Owner::Gpu(_) | Owner::Base(_) | Owner::Batched(..) => unreachable!("checked above"),
        }
    }
}
