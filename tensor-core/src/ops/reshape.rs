//! Views of the same elements under new sizes.

use crate::{
    autograd::{Arg, Op, Sink, expect_tensors},
    device::Array,
    dyn_tensor::{DynTensor, in_view_op},
    error::{Result, bail, ensure},
    layout::{AxisSet, MAX_RANK, Sizes, axis, checked_sizes, infer_sizes, scalar_axis},
};

impl DynTensor {
    /// The same elements under new sizes, one of which may be -1. Unlike in PyTorch, it copies if strides require it.
    #[track_caller]
    pub fn view(&self, sizes: &[isize]) -> Result<Self> {
        in_view_op("view", self, || self.reshape_to(infer_sizes(sizes, self.numel())?))
    }

    /// The same as [`view`](Self::view).
    #[track_caller]
    pub fn reshape(&self, sizes: &[isize]) -> Result<Self> {
        in_view_op("reshape", self, || self.view(sizes))
    }

    /// `sizes` must have passed `checked_sizes`, and hold as many elements as the tensor.
    pub(crate) fn reshape_to(&self, sizes: Sizes) -> Result<Self> {
        Reshape(sizes).apply([self])
    }

    /// A tensor of rank 0 as one of rank 1, for the ops that let it pass as that.
    pub(super) fn at_least_1d(&self) -> Result<Self> {
        if self.ndim() == 0 { self.unsqueeze(0) } else { Ok(self.alias()) }
    }

    /// Merges the dims from `start` to `end`, both included, into one.
    #[track_caller]
    pub fn flatten(&self, start: isize, end: isize) -> Result<Self> {
        in_view_op("flatten", self, || {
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
        in_view_op("unflatten", self, || {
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
        in_view_op("squeeze", self, || self.squeeze_axes(AxisSet::parse(dims, self.ndim())?))
    }

    /// Removes every dim of size 1.
    #[track_caller]
    pub fn squeeze_all(&self) -> Result<Self> {
        Ok(self.squeeze_axes(AxisSet::ALL)?.into_view())
    }

    fn squeeze_axes(&self, axes: AxisSet) -> Result<Self> {
        let ones: AxisSet = (0..self.ndim()).filter(|&axis| axes.contains(axis) && self.size()[axis] == 1).collect();
        Ok(self.reshape_to(ones.reduce(self.size(), false))?.with_grad_fn("SqueezeBackward0"))
    }

    /// Inserts a dim of size 1, which becomes `dim` of the result.
    #[track_caller]
    pub fn unsqueeze(&self, dim: isize) -> Result<Self> {
        in_view_op("unsqueeze", self, || Unsqueeze { axis: axis(dim, self.ndim() + 1)? }.apply([self]))
    }

    /// Repeats dims of size 1, and adds leading ones, without copying. A size of -1 keeps a dim as it is.
    #[track_caller]
    pub fn expand(&self, sizes: &[isize]) -> Result<Self> {
        in_view_op("expand", self, || {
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

    /// `sizes` must have passed `checked_sizes`.
    pub(crate) fn expand_to(&self, sizes: Sizes) -> Result<Self> {
        Expand(sizes).apply([self])
    }

    /// This vector, shaped to lie along `axis` when it is broadcast to `rank` dims.
    pub(super) fn view_along_axis(&self, axis: usize, rank: usize) -> Result<Self> {
        self.reshape_to((axis..rank).map(|other| if other == axis { self.numel() } else { 1 }).collect())
    }
}

struct Reshape(Sizes);

impl Op for Reshape {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "ViewBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        x.array.reshape(self.0)
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, g.reshape_to(sink.input_sizes(0))?)
    }
}

struct Unsqueeze {
    axis: usize,
}

impl Op for Unsqueeze {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "UnsqueezeBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x] = expect_tensors(inputs);
        ensure!(x.ndim() < MAX_RANK, Shape, "rank {} is above the limit of {MAX_RANK}", MAX_RANK + 1);
        Ok(())
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        Ok(x.array.view(|layout| layout.unsqueeze(self.axis)))
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, g.squeeze(self.axis as isize)?)
    }
}

struct Expand(Sizes);

impl Op for Expand {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "ExpandBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x] = expect_tensors(inputs);
        let fits = x.array.layout().stretches_to(&self.0);
        ensure!(fits, Shape, "only sizes of 1 can stretch, so it cannot become {:?}", self.0.as_slice());
        Ok(())
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        Ok(x.array.view(|layout| layout.expand(self.0)))
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        // The sink sums over the repeats.
        sink.accumulate(0, g)
    }
}
