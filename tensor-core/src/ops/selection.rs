//! NumPy's rules for which elements a list of positions, ranges, integer tensors and masks picks, and in what shape.

use super::{
    gather::Gather,
    indexed_view::IndexedView,
    masks::Nonzero,
    region::{Index, Region},
    scatter::Scatter,
};
use crate::{
    autograd::{Arg, Op},
    device::ScatterMode,
    dtype::DType,
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::{Sizes, broadcast_into, checked_sizes},
};
use smallvec::SmallVec;
use std::sync::Arc;
use tenshape_macros::on_demand;

/// One place between the brackets of `slice!`, for [`DynTensor::getitem`] and [`DynTensor::setitem`].
///
/// ```
/// use tenshape::{Index, prelude::*};
///
/// let (x, columns) = (tensor![[1, 2, 3], [4, 5, 6]].into_dyn(), tensor![2, 0].into_dyn());
/// assert_eq!(x.getitem(&[Index::At(1).into(), (&columns).into()])?.to_vec::<i64>()?, [6, 4]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Subscript<'a> {
    /// A position, a range, a new dim or an ellipsis.
    Basic(Index),
    /// Positions along one dim, as `i64` or `i32`, or a `bool` mask over as many dims as it has.
    // Naming it `Tensor` would make rustc spell out the path of that type in every error.
    Advanced(&'a DynTensor),
}

#[on_demand]
impl From<Index> for Subscript<'_> {
    fn from(index: Index) -> Self {
        Self::Basic(index)
    }
}

#[on_demand]
impl<'a> From<&'a DynTensor> for Subscript<'a> {
    fn from(tensor: &'a DynTensor) -> Self {
        Self::Advanced(tensor)
    }
}

#[on_demand]
impl Subscript<'_> {
    /// How many dims it indexes. An ellipsis has `hidden` of them.
    fn dims(self, hidden: usize) -> usize {
        match self {
            Self::Basic(Index::NewAxis) => 0,
            Self::Basic(Index::Ellipsis) => hidden,
            Self::Advanced(mask) if mask.dtype() == DType::Bool => mask.ndim(),
            _ => 1,
        }
    }

    /// NumPy's term. Beside a tensor, it counts a single position as a tensor of rank 0.
    fn is_advanced(&self) -> bool {
        matches!(self, Self::Advanced(_) | Self::Basic(Index::At(_)))
    }
}

/// The elements that a list of subscripts picks, of which at least one is a tensor.
pub(crate) struct Selection {
    /// The shape of the elements.
    pub(crate) sizes: Sizes,
    /// The part of that shape which the tensors broadcast to.
    pub(crate) index_sizes: Sizes,
    /// What a gather takes to read them.
    index: DynTensor,
    axis: usize,
    view: Option<Arc<IndexedView>>,
}

#[on_demand]
impl Selection {
    pub(super) fn new(x: &DynTensor, subscripts: &[Subscript<'_>]) -> Result<Self> {
        let region = basic_part(subscripts);
        let part = region.within(x.array.layout())?;
        let hidden = x.ndim() - subscripts.iter().map(|subscript| subscript.dims(0)).sum::<usize>();
        // The tensors' dims take their place if nothing separates the advanced subscripts, and otherwise come first.
        let first = subscripts.iter().position(Subscript::is_advanced).expect("one is a tensor");
        let last = subscripts.iter().rposition(Subscript::is_advanced).expect("one is a tensor");
        let place = if subscripts[first..last].iter().all(Subscript::is_advanced) { first } else { 0 };

        // `dim` counts in the tensor and `axis` in the part. `sizes` has the new dims, and `order` does not.
        let (mut dim, mut axis, mut sizes, mut order) = (0, 0, Vec::new(), Vec::new());
        let (mut indexed, mut positions, mut sizes_before, mut axes_before) = (Vec::new(), None, 0, 0);
        for (number, &subscript) in subscripts.iter().enumerate() {
            if number == place {
                (sizes_before, axes_before) = (sizes.len(), order.len());
            }
            let dims = subscript.dims(hidden);
            let axes = axis..axis + if matches!(subscript, Subscript::Basic(Index::At(_))) { 0 } else { dims };
            match subscript {
                Subscript::Basic(Index::NewAxis) => sizes.push(1),
                Subscript::Basic(_) => {
                    sizes.extend_from_slice(&part.sizes()[axes.clone()]);
                    order.extend(axes.clone());
                }
                Subscript::Advanced(tensor) => {
                    positions = Some(x.extend_positions(positions, dim, tensor)?);
                    indexed.extend(axes.clone());
                }
            }
            (dim, axis) = (dim + dims, axes.end);
        }
        sizes.extend_from_slice(&part.sizes()[axis..]);
        order.extend(axis..part.rank());

        let positions = positions.expect("one is a tensor");
        let mut gathered = Vec::from_iter(order.iter().map(|&axis| part.sizes()[axis]));
        gathered.insert(axes_before, positions.numel());
        let gathered = checked_sizes(&gathered)?;
        let order = [&order[..axes_before], &indexed, &order[axes_before..]].concat();
        let is_whole = part.sizes() == x.array.sizes() && gathered.len() == x.ndim().max(1) && order.is_sorted();
        let indexed = axes_before..axes_before + indexed.len();
        Ok(Self {
            sizes: checked_sizes(&[&sizes[..sizes_before], positions.size(), &sizes[sizes_before..]].concat())?,
            index_sizes: positions.sizes(),
            index: positions.view_along_axis(axes_before, gathered.len())?.expand_to(gathered)?,
            axis: axes_before,
            view: (!is_whole).then(|| Arc::new(IndexedView { region, order: order.into_iter().collect(), indexed })),
        })
    }

    pub(super) fn read(&self, x: &DynTensor) -> Result<DynTensor> {
        let picked = Gather { axis: self.axis, view: self.view.clone() }.apply([&x.at_least_1d()?, &self.index])?;
        let picked = if picked.sizes() == self.sizes { picked } else { picked.reshape_to(self.sizes)? };
        Ok(picked.with_grad_fn("IndexBackward0"))
    }

    /// The result of writing `value`, broadcast, to `target`, whose memory it takes over if nothing else shares that.
    pub(super) fn write(&self, target: &mut DynTensor, write: ScatterMode, value: &Arg<'_>) -> Result<DynTensor> {
        let source = value.to_assign_to(target, &self.sizes)?.expand_to(self.sizes)?.reshape_to(self.index.sizes())?;
        let op = Scatter::new(write, self.axis).through(self.view.clone()).with_grad_fn("IndexPutBackward0");
        op.onto(target, &self.index, &source)
    }
}

/// The part that the positions and ranges leave, in which the dims of the tensors are whole.
#[on_demand]
fn basic_part(subscripts: &[Subscript<'_>]) -> Region {
    let mut indices = SmallVec::new();
    for &subscript in subscripts {
        let index = match subscript {
            Subscript::Basic(index) => index,
            Subscript::Advanced(_) => Index::Range { start: None, end: None, step: 1 },
        };
        (0..subscript.dims(1)).for_each(|_| indices.push(index));
    }
    Region::Indexed(indices)
}

#[on_demand]
impl DynTensor {
    /// Given row-major positions in the dims indexed so far, gives those in these dims and the ones that `tensor` indexes,
    /// from `dim` on.
    fn extend_positions(&self, outer: Option<Self>, dim: usize, tensor: &Self) -> Result<Self> {
        let covered = &self.size()[dim..dim + Subscript::Advanced(tensor).dims(0)];
        let inner = if tensor.dtype() == DType::Bool {
            self.check_same_device(tensor)?;
            let shape = tensor.size();
            ensure!(
                shape == covered,
                Shape,
                "the mask has shape {shape:?}, but from dim {dim} on it covers {covered:?}"
            );
            Nonzero.apply([tensor])?
        } else {
            self.wrapped_index(dim, tensor)?
        };
        let Some(outer) = outer else { return Ok(inner) };
        ensure!(
            broadcast_into(&mut outer.sizes(), inner.size()).is_ok(),
            Shape,
            "indices of shapes {:?} and {:?} do not broadcast together",
            outer.size(),
            inner.size()
        );
        inner.add_scaled(outer, covered.iter().product::<usize>())
    }
}
