//! Sorting along a dim.

use crate::{
    autograd::{Arg, Batch, Op, expect_tensors, no_gradient},
    device::{Array, Offer},
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::scalar_axis,
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// The elements in order along `dim`, and where each came from. The sort is stable, and NaN is the largest.
    pub fn sort(&self, dim: isize, descending: bool) -> Result<(Self, Self)> {
        in_op("sort", &[self], || {
            let indices = self.argsort(dim, descending)?;
            Ok((self.take_along(dim, &indices)?.with_grad_fn("SortBackward0"), indices))
        })
    }

    /// The positions that [`sort`](Self::sort) gives.
    pub fn argsort(&self, dim: isize, descending: bool) -> Result<Self> {
        in_op("argsort", &[self], || Argsort { dim, count: self.dim_size(dim)?, descending }.apply([self]))
    }

    /// The `k` largest or smallest elements along `dim`, best first, and their positions.
    pub fn topk(&self, k: usize, dim: isize, largest: bool) -> Result<(Self, Self)> {
        in_op("topk", &[self], || {
            let length = self.dim_size(dim)?;
            ensure!(k <= length, Value, "cannot pick {k} of the {length} elements along dim {dim}");
            // PyTorch gives a tensor of rank 0 back even for a `k` of 0.
            let indices =
                Argsort { dim, count: if self.ndim() == 0 { 1 } else { k }, descending: largest }.apply([self])?;
            Ok((self.take_along(dim, &indices)?.with_grad_fn("TopkBackward0"), indices))
        })
    }
}

/// The positions of the first `count` elements in sorted order.
struct Argsort {
    dim: isize,
    count: usize,
    descending: bool,
}

#[on_demand]
impl Op for Argsort {
    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x] = expect_tensors(inputs);
        Class::Ordered.check(x.dtype())?;
        scalar_axis(self.dim, x.ndim()).map(drop)
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        let (axis, mut sizes) = (scalar_axis(self.dim, x.ndim())?, x.sizes());
        if let Some(size) = sizes.get_mut(axis) {
            *size = self.count;
        }
        if x.ndim() == 0 || sizes.contains(&0) {
            return Array::full(0, sizes, DType::I64, x.device());
        }
        x.device().backend().argsort(&x.array, axis, self.count, self.descending)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.along(self, |op| &mut op.dim, inputs)
    }

    no_gradient!();
}
