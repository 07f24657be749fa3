//! Views that keep every element: new sizes, a new order of dims, and repeats.

use crate::{
    dyn_tensor::{DynTensor, attempt, attempt_view},
    error::{Result, bail, ensure},
    layout::{AxisSet, MAX_RANK, Sizes, axis, checked_sizes, infer_sizes, inverse_order, scalar_axis},
};

impl DynTensor {
    /// The same elements under new sizes, one of which may be -1. Unlike in PyTorch, it copies if strides require it.
    #[track_caller]
    pub fn view(&self, sizes: &[isize]) -> Result<Self> {
        attempt_view("view", self, || self.reshape_to(infer_sizes(sizes, self.numel())?))
    }

    /// The same as [`view`](Self::view).
    #[track_caller]
    pub fn reshape(&self, sizes: &[isize]) -> Result<Self> {
        attempt_view("reshape", self, || self.view(sizes))
    }

    /// `sizes` are checked, and hold as many elements as the tensor.
    pub(crate) fn reshape_to(&self, sizes: Sizes) -> Result<Self> {
        let before = self.sizes();
        Ok(self.derive("ViewBackward0", self.array.reshape(sizes)?, &[], move |g, _| g.reshape_to(before)))
    }

    /// A tensor of rank 0 as one of rank 1, for the ops that let it pass as that.
    pub(super) fn at_least_1d(&self) -> Result<Self> {
        if self.ndim() == 0 { self.unsqueeze(0) } else { Ok(self.alias()) }
    }

    /// Merges the dims from `start` to `end`, both included, into one.
    #[track_caller]
    pub fn flatten(&self, start: isize, end: isize) -> Result<Self> {
        attempt_view("flatten", self, || {
            let (first, last) = (scalar_axis(start, self.ndim())?, scalar_axis(end, self.ndim())?);
            ensure!(first <= last, Index, "the start dim {start} comes after the end dim {end}");
            let mut sizes = self.sizes();
            let merged = sizes.drain(first..self.ndim().min(last + 1)).product();
            sizes.insert(first, merged);
            self.reshape_to(sizes)
        })
    }

    /// Splits `dim` into several, one of whose sizes may be -1.
    #[track_caller]
    pub fn unflatten(&self, dim: isize, sizes: &[isize]) -> Result<Self> {
        attempt_view("unflatten", self, || {
            let axis = axis(dim, self.ndim())?;
            ensure!(!sizes.is_empty(), Shape, "needs at least one size");
            let parts = infer_sizes(sizes, self.size()[axis])?;
            self.reshape_to(checked_sizes(&[&self.size()[..axis], &parts, &self.size()[axis + 1..]].concat())?)
        })
    }

    /// Removes `dim` if its size is 1, and otherwise changes nothing.
    #[track_caller]
    pub fn squeeze(&self, dim: isize) -> Result<Self> {
        self.squeeze_dims(&[dim])
    }

    /// Removes those of `dims` whose size is 1.
    #[track_caller]
    pub fn squeeze_dims(&self, dims: &[isize]) -> Result<Self> {
        attempt_view("squeeze", self, || self.squeeze_axes(AxisSet::parse(dims, self.ndim())?))
    }

    /// Removes every dim of size 1.
    #[track_caller]
    pub fn squeeze_all(&self) -> Result<Self> {
        Ok(self.squeeze_axes(AxisSet::ALL)?.into_view())
    }

    fn squeeze_axes(&self, axes: AxisSet) -> Result<Self> {
        let ones: AxisSet = (0..self.ndim()).filter(|&axis| axes.contains(axis) && self.size()[axis] == 1).collect();
        Ok(self.reshape_to(ones.reduce(self.size(), false))?.named("SqueezeBackward0"))
    }

    /// Inserts a dim of size 1, which becomes `dim` of the result.
    #[track_caller]
    pub fn unsqueeze(&self, dim: isize) -> Result<Self> {
        attempt_view("unsqueeze", self, || {
            let axis = axis(dim, self.ndim() + 1)?;
            ensure!(self.ndim() < MAX_RANK, Shape, "rank {} is above the limit of {MAX_RANK}", MAX_RANK + 1);
            let array = self.array.view(|layout| layout.unsqueeze(axis));
            Ok(self.derive("UnsqueezeBackward0", array, &[], move |g, _| g.squeeze(axis as isize)))
        })
    }

    /// Repeats dims of size 1, and adds leading ones, without copying. A size of -1 keeps a dim as it is.
    #[track_caller]
    pub fn expand(&self, sizes: &[isize]) -> Result<Self> {
        attempt_view("expand", self, || {
            ensure!(sizes.len() >= self.ndim(), Shape, "shape {sizes:?} has fewer dims than the tensor");
            let added = sizes.len() - self.ndim();
            let resolved = sizes.iter().enumerate().map(|(axis, &size)| match size {
                0.. => Ok(size as usize),
                -1 if axis >= added => Ok(self.size()[axis - added]),
                _ => bail!(Shape, "dim {axis} of shape {sizes:?} cannot be {size}"),
            });
            self.expand_to(checked_sizes(&resolved.collect::<Result<Vec<_>>>()?)?)
        })
    }

    /// `sizes` are checked.
    pub(crate) fn expand_to(&self, sizes: Sizes) -> Result<Self> {
        let fits = self.array.layout().stretches_to(&sizes);
        ensure!(fits, Shape, "only sizes of 1 can stretch, so it cannot become {:?}", sizes.as_slice());
        Ok(self.derive("ExpandBackward0", self.array.view(|layout| layout.expand(sizes)), &[], |g, _| Ok(g)))
    }

    /// Reorders the dims: dim `i` of the result is `dims[i]` of this tensor.
    #[track_caller]
    pub fn permute(&self, dims: &[isize]) -> Result<Self> {
        attempt_view("permute", self, || {
            ensure!(dims.len() == self.ndim(), Shape, "{dims:?} must name each of the {} dims once", self.ndim());
            Ok(self.permute_axes(self.distinct_axes(dims)?))
        })
    }

    fn distinct_axes(&self, dims: &[isize]) -> Result<Sizes> {
        AxisSet::parse(dims, self.ndim())?;
        dims.iter().map(|&dim| scalar_axis(dim, self.ndim())).collect()
    }

    pub(super) fn permute_axes(&self, order: Sizes) -> Self {
        let array = self.array.view(|layout| layout.permute(&order));
        self.derive("PermuteBackward0", array, &[], move |g, _| Ok(g.permute_axes(inverse_order(&order))))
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
            Ok(self.permute_axes((0..self.ndim()).map(swapped).collect()).named("TransposeBackward0"))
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
            Ok(self
                .permute_axes((0..self.ndim()).filter_map(|place| moved_to(place).or_else(|| others.next())).collect()))
        })
    }

    /// Reverses the order along each of `dims`, without copying.
    pub fn flip(&self, dims: &[isize]) -> Result<Self> {
        attempt("flip", &[self], || Ok(self.flip_axes(AxisSet::parse(dims, self.ndim())?)))
    }

    fn flip_axes(&self, axes: AxisSet) -> Self {
        let flipped = (0..self.ndim()).filter(|&axis| axes.contains(axis));
        let array = self.array.view(|layout| flipped.fold(*layout, |layout, axis| layout.flip(axis)));
        self.derive("FlipBackward0", array, &[], move |g, _| Ok(g.flip_axes(axes)))
    }
}
