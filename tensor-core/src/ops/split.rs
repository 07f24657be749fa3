//! Cutting a tensor into several views.

use super::{region::Region, slice::Slice};
use crate::{
    autograd::{Arg, NODE_BYTES, Op, Sink, expect_tensors, is_grad_enabled, would_record},
    device::{Array, Device},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure, error, try_with_capacity},
    layout::axis,
};
use smallvec::SmallVec;
use std::panic::Location;
use tenshape_macros::on_demand;

/// Up to this many pieces share one node of the graph. With more, each adds its gradient to the whole's as it arrives,
/// so that they are not all held at once.
const FEW_PIECES: usize = 4;

#[on_demand(unoptimized)]
impl DynTensor {
    /// Views of `size` positions of `dim` each. The last may be shorter.
    #[track_caller]
    pub fn split(&self, size: usize, dim: isize) -> Result<Vec<Self>> {
        in_views_op("split", self, || {
            let axis = axis(dim, self.ndim())?;
            let length = self.size()[axis];
            ensure!(size > 0 || length == 0, Value, "pieces of size 0 cannot cover dim {dim}, of size {length}");
            self.pieces(axis, length.div_ceil(size.max(1)).max(1), |piece| size.min(length - piece * size))
        })
    }

    /// Views of these sizes along `dim`, which they add up to.
    #[track_caller]
    pub fn split_with_sizes(&self, sizes: &[usize], dim: isize) -> Result<Vec<Self>> {
        in_views_op("split_with_sizes", self, || {
            let axis = axis(dim, self.ndim())?;
            let (length, total) = (self.size()[axis], sizes.iter().map(|&size| size as u128).sum::<u128>());
            ensure!(total == length as u128, Shape, "the pieces add up to {total}, but dim {dim} has size {length}");
            self.pieces(axis, sizes.len(), |piece| sizes[piece])
        })
    }

    /// Up to `chunks` views of equal size along `dim`. The last may be shorter, and there may be fewer than asked for.
    #[track_caller]
    pub fn chunk(&self, chunks: usize, dim: isize) -> Result<Vec<Self>> {
        in_views_op("chunk", self, || {
            let axis = axis(dim, self.ndim())?;
            ensure!(chunks > 0, Value, "needs at least one chunk");
            match self.size()[axis] {
                0 => self.pieces(axis, chunks, |_| 0),
                length => self.split(length.div_ceil(chunks), dim),
            }
        })
    }

    /// A view of each position of `dim`, without that dim.
    #[track_caller]
    pub fn unbind(&self, dim: isize) -> Result<Vec<Self>> {
        in_views_op("unbind", self, || {
            let axis = axis(dim, self.ndim())?;
            cut(self, axis, self.size()[axis], "UnbindBackward0", |position| Region::Select { axis, position })
        })
    }

    fn pieces(&self, axis: usize, count: usize, length: impl Fn(usize) -> usize) -> Result<Vec<Self>> {
        let mut end = 0;
        cut(self, axis, count, "SplitBackward0", |piece| {
            let (start, length) = (end, length(piece));
            end += length;
            Region::Narrow { axis, start, length }
        })
    }
}

/// As [`in_op`], for an op that gives views of `operand`.
#[track_caller]
fn in_views_op(
    name: &'static str,
    operand: &DynTensor,
    body: impl FnOnce() -> Result<Vec<DynTensor>>,
) -> Result<Vec<DynTensor>> {
    let (mut views, site) = (in_op(name, &[operand], body)?, Location::caller());
    views.iter_mut().for_each(|view| view.array.mark_as_view(site));
    Ok(views)
}

/// Views of the `count` consecutive regions that cover `axis`.
fn cut(
    whole: &DynTensor,
    axis: usize,
    count: usize,
    grad_fn: &'static str,
    mut region: impl FnMut(usize) -> Region,
) -> Result<Vec<DynTensor>> {
    if (2..=FEW_PIECES).contains(&count) && would_record([whole]) {
        return Ok(Split { regions: (0..count).map(region).collect(), axis, grad_fn }.apply([whole])?.into_vec());
    }
    /// What an allocator may add to a view's two allocations.
    const OVERHEAD: usize = 64;
    // A header or a node that cannot be allocated aborts the process, so the room for all of them is checked first.
    let node = if whole.requires_grad() && is_grad_enabled() { NODE_BYTES + size_of::<Slice>() } else { 0 };
    let bytes = size_of::<DynTensor>() + Array::HEADER_BYTES + node + OVERHEAD;
    Array::check_room(&[count, bytes], DType::U8, Device::Cpu)
        .map_err(|_| error!(OutOfMemory, "cannot allocate {count} pieces"))?;
    let mut views = try_with_capacity(count)?;
    for piece in 0..count {
        views.push(Slice { region: region(piece), grad_fn }.apply([whole])?);
    }
    Ok(views)
}

/// Views of consecutive regions that cover an axis, as when one projection gives the queries, the keys and the values.
struct Split {
    regions: Vec<Region>,
    axis: usize,
    grad_fn: &'static str,
}

#[on_demand(unoptimized)]
impl Op<SmallVec<[Array; FEW_PIECES]>> for Split {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        self.grad_fn
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<SmallVec<[Array; FEW_PIECES]>> {
        let [whole] = expect_tensors(inputs);
        self.regions.iter().map(|region| Ok(Slice::new(region).apply([whole])?.array)).collect()
    }

    fn backward(
        &self,
        gradients: SmallVec<[Option<DynTensor>; 1]>,
        _: &[DynTensor],
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let arrived = self.regions.iter().zip(&gradients).filter_map(|(region, g)| Some((region, g.as_ref()?)));
        if gradients.iter().any(Option::is_none) || is_grad_enabled() {
            return arrived.into_iter().try_for_each(|(region, g)| sink.grad_buffer(0)?.add_to_region(region, g));
        }
        let with_axis = |(region, g): (&Region, &DynTensor)| match region {
            Region::Select { .. } => g.unsqueeze(self.axis as isize),
            _ => Ok(g.alias()),
        };
        let pieces = arrived.map(with_axis).collect::<Result<Vec<_>>>()?;
        let whole = match Array::rejoined(&Vec::from_iter(pieces.iter().map(|piece| &piece.array)), self.axis) {
            Some(whole) => DynTensor::untracked(whole),
            None => DynTensor::cat(&pieces, self.axis as isize)?,
        };
        // Unless they go first, the sum with another gradient cannot reuse the buffer.
        drop((pieces, gradients));
        sink.accumulate(0, whole)
    }
}
