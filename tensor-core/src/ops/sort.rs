//! Sorting along a dim.

use crate::{
    autograd::{Arg, Op, no_gradient, tensors},
    device::Array,
    dtype::DType,
    dyn_tensor::{DynTensor, attempt},
    error::{Result, ensure},
    layout::scalar_axis,
};

impl DynTensor {
    /// The elements in order along `dim`, and where each came from. The sort is stable, and NaN is the largest.
    pub fn sort(&self, dim: isize, descending: bool) -> Result<(Self, Self)> {
        attempt("sort", &[self], || {
            let indices = self.argsort(dim, descending)?;
            Ok((self.gather(dim, &indices)?.named("SortBackward0"), indices))
        })
    }

    /// The positions that [`sort`](Self::sort) gives.
    pub fn argsort(&self, dim: isize, descending: bool) -> Result<Self> {
        attempt("argsort", &[self], || Argsort { dim, count: self.length(dim)?, descending }.of([self]))
    }

    /// The `k` largest or smallest elements along `dim`, best first, and their positions.
    pub fn topk(&self, k: usize, dim: isize, largest: bool) -> Result<(Self, Self)> {
        attempt("topk", &[self], || {
            let length = self.length(dim)?;
            ensure!(k <= length, Value, "cannot pick {k} of the {length} elements along dim {dim}");
            // PyTorch gives a tensor of rank 0 back even for a `k` of 0.
            let indices =
                Argsort { dim, count: if self.ndim() == 0 { 1 } else { k }, descending: largest }.of([self])?;
            Ok((self.gather(dim, &indices)?.named("TopkBackward0"), indices))
        })
    }

    /// The size of `dim`. A tensor of rank 0 counts as a vector of one element.
    pub(super) fn length(&self, dim: isize) -> Result<usize> {
        Ok(self.size().get(scalar_axis(dim, self.ndim())?).copied().unwrap_or(1))
    }
}

/// The positions of the first `count` elements in sorted order.
struct Argsort {
    dim: isize,
    count: usize,
    descending: bool,
}

impl Op for Argsort {
    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x] = tensors(inputs);
        scalar_axis(self.dim, x.ndim()).map(drop)
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = tensors(inputs);
        let (axis, mut sizes) = (scalar_axis(self.dim, x.ndim())?, x.sizes());
        if let Some(size) = sizes.get_mut(axis) {
            *size = self.count;
        }
        if x.ndim() == 0 || sizes.contains(&0) {
            return Array::full(0, sizes, DType::I64, x.device());
        }
        x.device().backend().argsort(&x.array, axis, self.count, self.descending)
    }

    no_gradient!();
}
