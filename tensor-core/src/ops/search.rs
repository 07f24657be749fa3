//! Where values belong in a sorted sequence.

use crate::{
    autograd::{Arg, Batch, Op, expect_tensors, no_gradient},
    device::{Array, Offer, fast_path},
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    layout::Sizes,
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// The position in this ascending sequence at which each of `values` could be inserted to keep the order: before
    /// any equal elements, or if `right`, after them. NaN is the largest, as in [`sort`](Self::sort).
    ///
    /// A vector serves `values` of any shape. With more dims, each row serves the same row of `values`.
    pub fn searchsorted(&self, values: &Self, right: bool) -> Result<Self> {
        in_op("searchsorted", &[self, values], || {
            Class::Numeric.check(self.dtype())?;
            self.check_compatible(values)?;
            let Some((&length, batch)) = self.size().split_last() else { bail!(Shape, "the sequence needs a dim") };
            let fits = batch.is_empty() || values.size().split_last().is_some_and(|(_, own)| own == batch);
            ensure!(fits, Shape, "all sizes but the last must be the same, unless the sequence is a vector");
            if length == 0 || values.numel() == 0 {
                return Self::zeros(values.size(), DType::I64, self.device());
            }
            let rows = self.numel() / length;
            let as_matrix = |x: &Self| x.detach().reshape_to(Sizes::from_iter([rows, x.numel() / rows]));
            SearchSorted { right }.apply([&as_matrix(self)?, &as_matrix(values)?])?.reshape_to(values.sizes())
        })
    }

    /// The bucket that each element falls in, between ascending `boundaries`: `boundaries.searchsorted(self, right)`.
    pub fn bucketize(&self, boundaries: &Self, right: bool) -> Result<Self> {
        in_op("bucketize", &[self, boundaries], || {
            ensure!(boundaries.ndim() == 1, Shape, "the boundaries must be a vector");
            boundaries.searchsorted(self, right)
        })
    }
}

/// Searches each row of input 0 for each element of the same row of input 1. Both are matrices that are not empty.
struct SearchSorted {
    right: bool,
}

#[on_demand]
impl Op for SearchSorted {
    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [sorted, values] = expect_tensors(inputs);
        fast_path!(sorted.device(), searchsorted(&sorted.array, &values.array, self.right))
    }

    /// Bisects for all the values at once.
    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [sorted, values] = expect_tensors(inputs);
        let (mut lows, mut length) = (DynTensor::zeros(values.size(), DType::I64, values.device())?, sorted.size()[1]);
        let is_nan = values.isnan()?;
        while length > 0 {
            let half = (length / 2).max(1);
            let elements =
                sorted.narrow(1, half as isize - 1, sorted.size()[1] + 1 - half)?.gather_unchecked(1, &lows)?;
            let precedes = match self.right {
                true => (elements.le(values)? | &is_nan)?,
                false => (!(elements.ge(values)? | elements.isnan()?)?)?,
            };
            lows.add_(precedes.where_cond(half, 0)?)?;
            length -= half;
        }
        Ok(lows.array)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.merged(self, inputs, &[Some(0), Some(0)], 0)
    }

    no_gradient!();
}
