//! Views that reorder the dims, or the elements along a dim.

use crate::{
    autograd::{Arg, Op, Sink, tensors},
    device::Array,
    dyn_tensor::{DynTensor, attempt, attempt_view},
    error::{Result, ensure},
    layout::{AxisSet, Sizes, inverse_order, scalar_axis},
};

impl DynTensor {
    /// Reorders the dims: dim `i` of the result is `dims[i]` of this tensor.
    #[track_caller]
    pub fn permute(&self, dims: &[isize]) -> Result<Self> {
        attempt_view("permute", self, || {
            ensure!(dims.len() == self.ndim(), Shape, "{dims:?} must name each of the {} dims once", self.ndim());
            self.permute_axes(self.distinct_axes(dims)?)
        })
    }

    fn distinct_axes(&self, dims: &[isize]) -> Result<Sizes> {
        AxisSet::parse(dims, self.ndim())?;
        dims.iter().map(|&dim| scalar_axis(dim, self.ndim())).collect()
    }

    pub(super) fn permute_axes(&self, order: Sizes) -> Result<Self> {
        Permute(order).of([self])
    }

    /// Swaps two dims.
    #[track_caller]
    pub fn transpose(&self, dim0: isize, dim1: isize) -> Result<Self> {
        attempt_view("transpose", self, || {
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
            Ok(self.permute_axes((0..self.ndim()).map(swapped).collect())?.named("TransposeBackward0"))
        })
    }

    /// Transposes a matrix. A tensor of rank 0 or 1 stays as it is.
    #[track_caller]
    pub fn t(&self) -> Result<Self> {
        attempt_view("t", self, || {
            ensure!(self.ndim() <= 2, Shape, "needs at most 2 dims; use `transpose` or `permute`");
            Ok(self.transpose(0, -1)?.named("TBackward0"))
        })
    }

    /// Moves each dim of `source` to its place in `destination`. The others keep their order.
    #[track_caller]
    pub fn movedim(&self, source: &[isize], destination: &[isize]) -> Result<Self> {
        attempt_view("movedim", self, || {
            ensure!(source.len() == destination.len(), Shape, "{source:?} and {destination:?} differ in length");
            let (from, to) = (self.distinct_axes(source)?, self.distinct_axes(destination)?);
            let mut others = (0..self.ndim()).filter(|axis| !from.contains(axis));
            let moved_to = |place| to.iter().position(|&axis| axis == place).map(|position| from[position]);
            self.permute_axes((0..self.ndim()).filter_map(|place| moved_to(place).or_else(|| others.next())).collect())
        })
    }

    /// Reverses the order along each of `dims`, without copying.
    pub fn flip(&self, dims: &[isize]) -> Result<Self> {
        attempt("flip", &[self], || Flip(AxisSet::parse(dims, self.ndim())?).of([self]))
    }
}

struct Permute(Sizes);

impl Op for Permute {
    fn grad_fn(&self) -> &'static str {
        "PermuteBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = tensors(inputs);
        Ok(x.array.view(|layout| layout.permute(&self.0)))
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.give(0, g.permute_axes(inverse_order(&self.0))?)
    }
}

struct Flip(AxisSet);

impl Op for Flip {
    fn grad_fn(&self) -> &'static str {
        "FlipBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = tensors(inputs);
        let flipped = (0..x.ndim()).filter(|&axis| self.0.contains(axis));
        Ok(x.array.view(|layout| flipped.fold(*layout, |layout, axis| layout.flip(axis))))
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.give(0, Self(self.0).of([&g])?)
    }
}
