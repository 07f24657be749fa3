//! Writes to whole slices along a dim, at a list of positions.

use super::{Plan, Scatter};
use crate::{
    autograd::Arg,
    device::ScatterMode,
    dtype::{DType, Scalar},
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::scalar_axis,
    ops::DynOperand,
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Adds each slice of `source` along `dim` to the slice at its position in `index`. A number is added to all of each.
    pub fn index_add(&self, dim: isize, index: &Self, mut source: impl DynOperand) -> Result<Self> {
        self.scattered("index_add", index, source.arg(), &|x, source| x.add_slices(dim, index, source, 1.into()))
    }

    /// [`index_add`](Self::index_add) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn index_add_(&mut self, dim: isize, index: &Self, mut source: impl DynOperand) -> Result<&mut Self> {
        self.scatter_in_place("index_add_", index, source.arg(), &|x, source| {
            x.add_slices(dim, index, source, 1.into())
        })
    }

    /// As [`index_add`](Self::index_add), with `alpha` times `source`.
    pub fn index_add_scaled(
        &self,
        dim: isize,
        index: &Self,
        mut source: impl DynOperand,
        alpha: impl Into<Scalar>,
    ) -> Result<Self> {
        let alpha = alpha.into();
        self.scattered("index_add_scaled", index, source.arg(), &|x, source| x.add_slices(dim, index, source, alpha))
    }

    /// [`index_add_scaled`](Self::index_add_scaled) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn index_add_scaled_(
        &mut self,
        dim: isize,
        index: &Self,
        mut source: impl DynOperand,
        alpha: impl Into<Scalar>,
    ) -> Result<&mut Self> {
        let alpha = alpha.into();
        self.scatter_in_place("index_add_scaled_", index, source.arg(), &|x, source| {
            x.add_slices(dim, index, source, alpha)
        })
    }

    /// Puts each slice of `source` along `dim` at its position in `index`. Of several for one position, the last stays.
    pub fn index_copy(&self, dim: isize, index: &Self, source: &Self) -> Result<Self> {
        self.scattered("index_copy", index, Arg::Borrowed(source), &|x, _| x.copy_slices(dim, index, source))
    }

    /// [`index_copy`](Self::index_copy) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn index_copy_(&mut self, dim: isize, index: &Self, source: &Self) -> Result<&mut Self> {
        self.scatter_in_place("index_copy_", index, Arg::Borrowed(source), &|x, _| x.copy_slices(dim, index, source))
    }

    /// Fills the slices along `dim` at the positions in `index` with `value`, a number or a tensor of rank 0. A negative
    /// position counts from the end.
    pub fn index_fill(&self, dim: isize, index: &Self, mut value: impl DynOperand) -> Result<Self> {
        self.scattered("index_fill", index, value.arg(), &|x, value| x.fill_slices(dim, index, value))
    }

    /// [`index_fill`](Self::index_fill) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn index_fill_(&mut self, dim: isize, index: &Self, mut value: impl DynOperand) -> Result<&mut Self> {
        self.scatter_in_place("index_fill_", index, value.arg(), &|x, value| x.fill_slices(dim, index, value))
    }

    fn add_slices(&mut self, dim: isize, index: &Self, source: &Arg<'_>, alpha: Scalar) -> Result<Self> {
        let is_float = matches!(source.number(), Some(Scalar::Float(_)));
        ensure!(!is_float || self.dtype().is_differentiable(), DType, "a float does not mix with {}", self.dtype());
        let mut plan = self.plan_slices(ScatterMode::Add, "IndexAddBackward0", dim, index, source)?;
        if alpha.to::<f64>() != 1.0 {
            let alpha = if self.dtype() == DType::Bool { alpha.cast(DType::Bool) } else { alpha };
            plan.source = plan.source.widened()?.mul(alpha)?;
        }
        plan.run(self)
    }

    fn copy_slices(&mut self, dim: isize, index: &Self, source: &Self) -> Result<Self> {
        // As in PyTorch, one element may have rank 0 or 1, whichever the target has.
        let is_one_element = self.ndim().max(source.ndim()) == 1 && source.numel() == 1;
        let source = if is_one_element { source.reshape(&[1][..self.ndim()])? } else { source.alias() };
        self.plan_slices(ScatterMode::Replace, "IndexCopyBackward0", dim, index, &Arg::Borrowed(&source))?.run(self)
    }

    fn fill_slices(&mut self, dim: isize, index: &Self, value: &Arg<'_>) -> Result<Self> {
        let (axis, value) = (scalar_axis(dim, self.ndim())?, value.to_tensor_like(self)?);
        ensure!(value.ndim() == 0, Shape, "the value must be a number or have rank 0");
        ensure!(index.ndim() <= 1, Shape, "the index must have one dim, not {}", index.ndim());
        let index = self.wrapped_index(axis, index)?;
        if value.requires_grad() && index.numel() > 0 {
            // Through a mask, the value's gradient counts a slice once, however often the index names it.
            let mask = Self::zeros(&[self.dim_size(dim)?], DType::Bool, self.device())?.index_fill(0, &index, true)?;
            return mask.view_along_axis(axis, self.ndim())?.where_cond(&value, &*self);
        }
        let index = self.broadcast_index(axis, &index)?;
        let op = Scatter::new(ScatterMode::Replace, axis).with_grad_fn("IndexFillBackward0");
        op.onto(self, &index, &value.expand_to(index.sizes())?)
    }

    fn plan_slices(
        &self,
        write: ScatterMode,
        grad_fn: &'static str,
        dim: isize,
        index: &Self,
        source: &Arg<'_>,
    ) -> Result<Plan> {
        let (axis, values) = (scalar_axis(dim, self.ndim())?, source.to_tensor_like(self)?);
        let index = self.checked_list(axis, index)?;
        let wanted = &index.size()[..self.ndim()];
        let fits = source.number().is_some() || values.size() == wanted;
        ensure!(fits, Shape, "the source must have shape {wanted:?}: one slice for each index");
        let source = if values.ndim() == 0 { values.expand_to(index.sizes())? } else { values };
        Ok(Plan { op: Scatter::new(write, axis).with_grad_fn(grad_fn), index, source })
    }
}
