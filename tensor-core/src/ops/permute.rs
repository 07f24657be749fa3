//! Views that reorder the dims, or the elements along a dim.

use crate::{
    autograd::{Arg, Op, Sink, expect_tensors},
    device::Array,
    dyn_tensor::{DynTensor, in_op, in_view_op},
    error::{Result, ensure},
    layout::{AxisSet, Sizes, inverse_order, scalar_axis},
};

impl DynTensor {
    /// Reorders the dims: dim `i` of the result is `dims[i]` of this tensor.
    #[track_caller]
    pub fn permute(&self, dims: &[isize]) -> Result<Self> {
        in_view_op("permute", self, || {
            ensure!(dims.len() == self.ndim(), Shape, "{dims:?} must name each of the {} dims once", self.ndim());
            self.permute_axes(self.distinct_axes(dims)?)
        })
    }

    fn distinct_axes(&self, dims: &[isize]) -> Result<Sizes> {
        AxisSet::parse(dims, self.ndim())?;
        dims.iter().map(|&dim| scalar_axis(dim, self.ndim())).collect()
    }

    pub(super) fn permute_axes(&self, order: Sizes) -> Result<Self> {
        Permute(order).apply([self])
    }

    /// Swaps two dims.
    #[track_caller]
    pub fn transpose(&self, dim0: isize, dim1: isize) -> Result<Self> {
        in_view_op("transpose", self, || {
            let (first, second) = (scalar_axis(dim0, self.ndim())?, scalar_axis(dim1, self.ndim())?);
            let swapped = |axis| {
                if axis == first {
                    second
                } else if axis == second {
                    first
                } else {
                    axis
                }
            };
            Ok(self.permute_axes((0..self.ndim()).map(swapped).collect())?.with_grad_fn("TransposeBackward0"))
        })
    }

    /// Transposes a matrix. A tensor of rank 0 or 1 stays as it is.
    #[track_caller]
    pub fn t(&self) -> Result<Self> {
        in_view_op("t", self, || {
            ensure!(self.ndim() <= 2, Shape, "needs at most 2 dims; use `transpose` or `permute`");
            Ok(self.transpose(0, -1)?.with_grad_fn("TBackward0"))
        })
    }

    /// Moves each dim of `source` to its place in `destination`. The others keep their order.
    #[track_caller]
    pub fn movedim(&self, source: &[isize], destination: &[isize]) -> Result<Self> {
        in_view_op("movedim", self, || {
            ensure!(source.len() == destination.len(), Shape, "{source:?} and {destination:?} differ in length");
            let (from, to) = (self.distinct_axes(source)?, self.distinct_axes(destination)?);
            let mut others = (0..self.ndim()).filter(|axis| !from.contains(axis));
            let moved_to = |place| to.iter().position(|&axis| axis == place).map(|position| from[position]);
            self.permute_axes((0..self.ndim()).filter_map(|place| moved_to(place).or_else(|| others.next())).collect())
        })
    }

    /// Reverses the order along each of `dims`, without copying.
    pub fn flip(&self, dims: &[isize]) -> Result<Self> {
        in_op("flip", &[self], || Flip(AxisSet::parse(dims, self.ndim())?).apply([self]))
    }
}

struct Permute(Sizes);

impl Op for Permute {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "PermuteBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        Ok(x.array.view(|layout| layout.permute(&self.0)))
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, g.permute_axes(inverse_order(&self.0))?)
    }
}

struct Flip(AxisSet);

impl Op for Flip {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "FlipBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        let flipped = (0..x.ndim()).filter(|&axis| self.0.contains(axis));
        Ok(x.array.view(|layout| flipped.fold(*layout, |layout, axis| layout.flip(axis))))
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, Self(self.0).apply([&g])?)
    }
}
