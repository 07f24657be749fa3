//! Lets a gather or a scatter along one axis stand for tensors of indices on several, with no copy of the tensor.

use super::region::Region;
use crate::{
    device::Array,
    dyn_tensor::DynTensor,
    error::Result,
    layout::{Layout, Sizes},
};
use std::{ops::Range, sync::Arc};
use tenshape_macros::on_demand;

/// A region of a tensor with its axes in `order`, and then with the `indexed` ones merged into one.
pub(super) struct IndexedView {
    pub(super) region: Region,
    pub(super) order: Sizes,
    pub(super) indexed: Range<usize>,
}

#[on_demand]
impl IndexedView {
    /// The same view of each position of `count` axes that have been put in front.
    pub(super) fn after(&self, count: usize) -> Arc<Self> {
        let order = (0..count).chain(self.order.iter().map(|axis| axis + count)).collect();
        let indexed = self.indexed.start + count..self.indexed.end + count;
        Arc::new(Self { region: self.region.after(count), order, indexed })
    }

    /// The array and the index to give a kernel. `index` holds row-major positions in the merged axes, and is not empty.
    /// Without a view, both stay as they are.
    pub(super) fn locate(view: Option<&Self>, x: &Array, index: &Array) -> Result<[Array; 2]> {
        let Some(Self { region, order, indexed }) = view else { return Ok([x.clone(), index.clone()]) };
        let part = region.within(x.layout())?.permute(order);
        let mut sizes = *index.sizes();
        sizes[indexed.start] = part.sizes()[indexed.clone()].iter().product();
        if let Some(merged) = part.reshape(sizes) {
            return Ok([x.view(|_| merged), index.clone()]);
        }
        // No one stride steps through those axes, so each position becomes an offset in memory.
        let spanning = part.spanning(indexed.clone())?;
        let mut outer = DynTensor::untracked(index.view(Layout::unexpanded));
        let mut offsets = outer.new_full(&[], part.offset() - spanning.offset())?;
        for axis in indexed.clone().rev() {
            let size = part.sizes()[axis];
            offsets = offsets.add_scaled(outer.remainder(size)?, part.strides()[axis])?;
            outer = outer.div_trunc(size)?;
        }
        Ok([x.view(|_| spanning), offsets.array.view(|layout| layout.expand(*index.sizes()))])
    }
}
