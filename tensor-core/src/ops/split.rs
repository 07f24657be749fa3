//! Cutting a tensor into several views.

use super::{region::Region, slice::Slice};
use crate::{
    autograd::{NODE_BYTES, Op, is_grad_enabled},
    device::{Array, Device},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure, error, try_with_capacity},
    layout::axis,
};
use std::panic::Location;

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
            collect_views(self, self.size()[axis], |index| {
                Slice { region: Region::Select { axis, position: index }, grad_fn: "UnbindBackward0" }.apply([self])
            })
        })
    }

    fn pieces(&self, axis: usize, count: usize, length: impl Fn(usize) -> usize) -> Result<Vec<Self>> {
        let mut end = 0;
        collect_views(self, count, |piece| {
            let (start, length) = (end, length(piece));
            end += length;
            Slice { region: Region::Narrow { axis, start, length }, grad_fn: "SplitBackward0" }.apply([self])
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

fn collect_views(
    whole: &DynTensor,
    count: usize,
    mut view: impl FnMut(usize) -> Result<DynTensor>,
) -> Result<Vec<DynTensor>> {
    /// What an allocator may add to a view's two allocations.
    const OVERHEAD: usize = 64;
    // A header or a node that cannot be allocated aborts the process, so the room for all of them is checked first.
    let node = if whole.requires_grad() && is_grad_enabled() { NODE_BYTES + size_of::<Slice>() } else { 0 };
    let bytes = size_of::<DynTensor>() + Array::HEADER_BYTES + node + OVERHEAD;
    Array::check_room(&[count, bytes], DType::U8, Device::Cpu)
        .map_err(|_| error!(OutOfMemory, "cannot allocate {count} pieces"))?;
    let mut views = try_with_capacity(count)?;
    for piece in 0..count {
        views.push(view(piece)?);
    }
    Ok(views)
}
