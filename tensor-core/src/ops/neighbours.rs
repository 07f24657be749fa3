//! Ops on neighbouring elements along a dim: sliding windows, and differences.

use super::scatter::Scatter;
use crate::{
    autograd::{Arg, Op, Sink, expect_tensors},
    device::Array,
    dtype::DType,
    dyn_tensor::{DynTensor, in_op, in_view_op},
    error::{Result, ensure},
    layout::{axis, checked_sizes, scalar_axis},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// A view of the windows of `size` along `dim`, `step` apart. `dim` then counts the windows, and a new last dim runs
    /// through each.
    #[track_caller]
    pub fn unfold(&self, dim: isize, size: usize, step: usize) -> Result<Self> {
        in_view_op("unfold", self, || {
            let (axis, length) = (scalar_axis(dim, self.ndim())?, self.dim_size(dim)?);
            ensure!(step > 0, Value, "the step cannot be 0");
            ensure!(size <= length, Shape, "a window of {size} does not fit in dim {dim}, of size {length}");
            if self.ndim() == 0 {
                return self.unsqueeze(0)?.narrow(0, 0, size);
            }
            let mut sizes = [self.size(), &[size]].concat();
            sizes[axis] = (length - size) / step + 1;
            checked_sizes(&sizes)?;
            Unfold { axis, size, step }.apply([self])
        })
    }

    /// The difference of each element from the one before it along `dim`, taken `n` times over. For bools, whether they
    /// differ. In PyTorch `n` is 1 and `dim` is -1 unless given.
    pub fn diff(&self, n: usize, dim: isize) -> Result<Self> {
        self.diff_using(n, dim, None, None)
    }

    /// As [`diff`](Self::diff), after joining `prepend` and `append` to the two ends of `dim`. As in PyTorch, an `n` of 0
    /// leaves them out.
    pub fn diff_using(&self, n: usize, dim: isize, prepend: Option<&Self>, append: Option<&Self>) -> Result<Self> {
        let parts = Vec::from_iter([prepend, Some(self), append].into_iter().flatten());
        in_op("diff", &parts, || {
            let axis = axis(dim, self.ndim())?;
            ensure!(isize::try_from(n).is_ok(), Value, "the order {n} is too large");
            let joined = if parts.len() > 1 { Self::cat(&parts, dim)? } else { self.snapshot() };
            let mut x = if n == 0 { self.snapshot() } else { joined }.widened()?;
            if x.numel() == 0 || n >= x.size()[axis] {
                return x.narrow(dim, 0, x.size()[axis].saturating_sub(n))?.into_dtype(self.dtype());
            }
            for _ in 0..n {
                let pairs = x.size()[axis] - 1;
                let (later, earlier) = (x.narrow(dim, 1, pairs)?, x.narrow(dim, 0, pairs)?);
                x = if x.dtype() == DType::Bool { later.ne(earlier)? } else { later.sub(earlier)? };
            }
            x.into_dtype(self.dtype())
        })
    }
}

#[derive(Clone, Copy)]
struct Unfold {
    axis: usize,
    size: usize,
    step: usize,
}

#[on_demand]
impl Op for Unfold {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "UnfoldBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        Ok(x.array.view(|layout| layout.unfold(self.axis, self.size, self.step)))
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (axis, dim) = (self.axis, self.axis as isize);
        let positions = DynTensor::arange(0, sink.input_sizes(0)[axis], 1, DType::I64, g.device())?;
        let terms = g.movedim(&[-1], &[dim + 1])?.flatten(dim, dim + 1)?;
        let index = Self { axis: 0, ..*self }.apply([&positions])?.view_along_axis(axis, terms.ndim())?;
        let total = sink.grad_buffer(0)?;
        *total = Scatter::adding(axis).onto(total, &index.expand_to(terms.sizes())?, &terms)?;
        Ok(())
    }
}
