//! Ops that choose elements by a `bool` tensor.

use super::{
    DynOperand,
    elementwise::table,
    operand::{name_op, profile_op, sealed::Sealed},
};
use crate::{
    autograd::{Arg, Batch, Op, expect_tensors, no_gradient},
    device::{Array, Offer, unbatchable},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{Layout, broadcast_into},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Takes from `yes` where this mask is true and from `no` elsewhere, with broadcasting: PyTorch's `where`.
    pub fn where_cond(&self, mut yes: impl DynOperand, mut no: impl DynOperand) -> Result<Self> {
        in_op("where_cond", &[self], || self.check_is_mask())?;
        let args = &mut [Arg::Borrowed(self), yes.arg(), no.arg()];
        let bounds = args[1].input().bounds().zip(args[2].input().bounds()).map(|(yes, no)| yes.union(no));
        let chosen = table::Where.apply(args)?;
        // SAFETY: the result is dense, and each element comes from one of the two.
        unsafe { chosen.array.note_bounds(bounds) };
        Ok(chosen)
    }

    /// Puts `value`, a number or a tensor of rank 0, wherever `mask` is true. The tensor and the mask broadcast.
    pub fn masked_fill(&self, mask: &Self, mut value: impl DynOperand) -> Result<Self> {
        let mut value = value.arg();
        let _profiled = profile_op("masked_fill", &[Arg::Borrowed(self), Arg::Borrowed(mask)]);
        let filled = self.fill_where(mask, &mut value);
        filled.map_err(|error| name_op(error, "masked_fill", &[Arg::Borrowed(self), Arg::Borrowed(mask), value]))
    }

    /// [`masked_fill`](Self::masked_fill) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn masked_fill_(&mut self, mask: &Self, mut value: impl DynOperand) -> Result<&mut Self> {
        self.replace_with("masked_fill_", |x| {
            Arg::Borrowed(mask).check_fits(x.size()).and_then(|()| x.fill_where(mask, &mut value.arg()))
        })
    }

    fn fill_where(&self, mask: &Self, value: &mut Arg<'_>) -> Result<Self> {
        ensure!(
            value.tensor().is_none_or(|value| value.ndim() == 0),
            Shape,
            "the value must be a number or have rank 0"
        );
        Ok(mask.where_cond(value.arg().to_tensor_like(self)?, self)?.with_grad_fn("MaskedFillBackward0"))
    }

    /// The elements at which `mask` is true, in row-major order. The tensor and the mask broadcast.
    pub fn masked_select(&self, mask: &Self) -> Result<Self> {
        in_op("masked_select", &[self, mask], || {
            mask.check_is_mask()?;
            self.check_same_device(mask)?;
            let mut sizes = self.sizes();
            broadcast_into(&mut sizes, mask.size())?;
            let positions = Nonzero.apply([&mask.expand_to(sizes)?])?;
            Ok(self
                .expand_to(sizes)?
                .flatten(0, -1)?
                .index_select(0, &positions)?
                .with_grad_fn("MaskedSelectBackward0"))
        })
    }

    /// The indices of the elements that are not 0 or false, one to a row.
    pub fn nonzero(&self) -> Result<Self> {
        in_op("nonzero", &[self], || {
            let per_dim = |values: Vec<i64>| Self::from_vec(values, &[self.ndim()])?.to(self.device());
            let strides =
                per_dim(Layout::contiguous(self.sizes()).strides().iter().map(|&stride| stride as i64).collect())?;
            let sizes = per_dim(self.size().iter().map(|&size| size as i64).collect())?;
            let mut indices = Nonzero.apply([&self.to_dtype(DType::Bool)?])?.unsqueeze(1)?.div_trunc(&strides)?;
            indices.remainder_(&sizes)?;
            Ok(indices)
        })
    }

    /// Zeros the elements above a diagonal of the last two dims. The main one is 0, and those above it are positive.
    pub fn tril(&self, diagonal: isize) -> Result<Self> {
        in_op("tril", &[self], || {
            Ok(self.triangle(diagonal, |column, edge| column.le(edge))?.with_grad_fn("TrilBackward0"))
        })
    }

    /// Zeros the elements below a diagonal of the last two dims. The main one is 0, and those above it are positive.
    pub fn triu(&self, diagonal: isize) -> Result<Self> {
        in_op("triu", &[self], || {
            Ok(self.triangle(diagonal, |column, edge| column.ge(edge))?.with_grad_fn("TriuBackward0"))
        })
    }

    /// `keeps` compares each column's number with the column at which the diagonal crosses each row.
    fn triangle(&self, diagonal: isize, keeps: fn(&Self, &Self) -> Result<Self>) -> Result<Self> {
        ensure!(self.ndim() >= 2, Shape, "needs at least 2 dims");
        if self.numel() == 0 {
            return self.reshape_to(self.sizes());
        }
        let [rows, columns] = [2, 1].map(|from_end| self.size()[self.ndim() - from_end] as isize);
        let first = diagonal.clamp(-rows, columns);
        let range = |start: isize, end: isize| Self::arange(start, end, 1, DType::I64, self.device());
        keeps(&range(0, columns)?, &range(first, first.saturating_add(rows))?.unsqueeze(1)?)?.where_cond(self, 0)
    }

    /// The product of floats, where a factor of 0 masks the other one, even if that is infinite or NaN.
    pub(super) fn mul_or_zero(mut self, mut other: impl DynOperand) -> Result<Self> {
        table::MulOrZero.apply(&mut [Arg::Donated(&mut self), other.arg()])
    }

    pub(super) fn check_is_mask(&self) -> Result<()> {
        ensure!(
            self.dtype() == DType::Bool,
            DType,
            "a mask must be bool, not {}; make one with `ne(0)`, or for indices use `index_select`",
            self.dtype()
        );
        Ok(())
    }

    /// Refuses a mask in the place of indices. Converted, it would pick rows 0 and 1 in silence.
    pub(super) fn check_is_no_mask(&self) -> Result<()> {
        ensure!(
            self.dtype() != DType::Bool,
            DType,
            "indices cannot be bool; pass `mask.nonzero()?.squeeze(1)?` for the positions where a mask is true, \
             and convert with `to_dtype` only if false and true mean 0 and 1"
        );
        Ok(())
    }
}

/// The row-major positions at which a mask is true.
pub(super) struct Nonzero;

#[on_demand]
impl Op for Nonzero {
    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [mask] = expect_tensors(inputs);
        mask.device().backend().nonzero(&mask.array)
    }

    /// It is refused even if the examples happen to agree in their counts.
    fn batched(&mut self, _: &Batch, _: &mut [Arg<'_>]) -> Offer {
        Err(unbatchable())
    }

    no_gradient!();
}
