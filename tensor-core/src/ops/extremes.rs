//! The largest and smallest elements, and their positions.

use super::reduce::{reduce, reduction_forms};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors, no_gradient},
    device::{Array, Epilogue, Offer, Reduction, fast_path},
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{AxisSet, scalar_axis},
};
use tenshape_macros::on_demand;

/// The forms of `max` and `argmax`, or of their opposites.
macro_rules! extremes {
    ($($word:literal, $Reduction:ident, $grad_fn:literal: $all:ident $dim:ident $keepdim:ident, $arg:ident $arg_dim:ident $arg_keepdim:ident;)*) => {
        #[on_demand(unoptimized)]
        impl DynTensor {$(
            #[doc = concat!("The ", $word, " element, or NaN if there is one. Ties share the gradient evenly.")]
            pub fn $all(&self) -> Result<Self> {
                let extreme = in_op(stringify!($all), &[self], || self.extreme(Reduction::$Reduction, AxisSet::ALL, false))?;
                Ok(extreme.with_grad_fn(concat!($grad_fn, "1")))
            }

            #[doc = concat!("The ", $word, " elements along `dim`, which is dropped, and their positions. The first of a tie wins.")]
            pub fn $dim(&self, dim: isize) -> Result<(Self, Self)> {
                in_op(stringify!($dim), &[self], || self.pick(Reduction::$Reduction, dim, false, concat!($grad_fn, "0")))
            }

            #[doc = concat!("As [`", stringify!($dim), "`](Self::", stringify!($dim), "), but `dim` stays with size 1.")]
            pub fn $keepdim(&self, dim: isize) -> Result<(Self, Self)> {
                in_op(stringify!($keepdim), &[self], || self.pick(Reduction::$Reduction, dim, true, concat!($grad_fn, "0")))
            }

            #[doc = concat!("The row-major position of the first ", $word, " element, or of the first NaN.")]
            pub fn $arg(&self) -> Result<Self> {
                in_op(stringify!($arg), &[self], || self.detach().flatten(0, -1)?.$arg_dim(0))
            }

            #[doc = concat!("[`", stringify!($arg), "`](Self::", stringify!($arg), ") along `dim`, which is dropped.")]
            pub fn $arg_dim(&self, dim: isize) -> Result<Self> {
                in_op(stringify!($arg_dim), &[self], || self.$arg_keepdim(dim)?.squeeze(dim))
            }

            #[doc = concat!("[`", stringify!($arg), "`](Self::", stringify!($arg), ") along `dim`, which stays with size 1.")]
            pub fn $arg_keepdim(&self, dim: isize) -> Result<Self> {
                in_op(stringify!($arg_keepdim), &[self], || ArgExtreme { reduction: Reduction::$Reduction, dim }.apply([self]))
            }
        )*}
    };
}
extremes! {
    "largest", Max, "MaxBackward": max max_dim max_keepdim, argmax argmax_dim argmax_keepdim;
    "smallest", Min, "MinBackward": min min_dim min_keepdim, argmin argmin_dim argmin_keepdim;
}

reduction_forms! {
    /// The largest element, or NaN if there is one. Ties share the gradient evenly, and a NaN makes all of it NaN.
    amax, amax_dim, amax_keepdim, amax_dims => |x, axes, keepdim| {
        Extreme { reduction: Reduction::Max, axes, keepdim, of_nan: NanGradient::Spread }.apply([x])
    };
    /// The smallest element, or NaN if there is one. Ties share the gradient evenly, and a NaN makes all of it NaN.
    amin, amin_dim, amin_keepdim, amin_dims => |x, axes, keepdim| {
        Extreme { reduction: Reduction::Min, axes, keepdim, of_nan: NanGradient::Spread }.apply([x])
    };
}

#[on_demand(unoptimized)]
impl DynTensor {
    pub(super) fn extreme(&self, reduction: Reduction, axes: AxisSet, keepdim: bool) -> Result<Self> {
        Extreme { reduction, axes, keepdim, of_nan: NanGradient::Picked }.apply([self])
    }

    /// The extremes along `dim`, and their positions.
    fn pick(&self, reduction: Reduction, dim: isize, keepdim: bool, grad_fn: &'static str) -> Result<(Self, Self)> {
        self.picked(dim, ArgExtreme { reduction, dim }.apply([self])?, keepdim, grad_fn)
    }

    /// The elements at `indices`, which have the size 1 along `dim`, and those indices.
    pub(super) fn picked(
        &self,
        dim: isize,
        indices: Self,
        keepdim: bool,
        grad_fn: &'static str,
    ) -> Result<(Self, Self)> {
        let values = self.take_along(dim, &indices)?;
        Ok(if keepdim {
            (values.with_grad_fn(grad_fn), indices)
        } else {
            (values.squeeze(dim)?.with_grad_fn(grad_fn), indices.squeeze(dim)?)
        })
    }
}

/// The maximum or minimum over `axes`.
struct Extreme {
    reduction: Reduction,
    axes: AxisSet,
    keepdim: bool,
    of_nan: NanGradient,
}

/// The gradient of an extreme that is NaN, in which PyTorch's `max` and `amax` differ.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NanGradient {
    /// It goes to the elements that are NaN.
    Picked,
    /// It is NaN for all the elements that were compared.
    Spread,
}

#[on_demand(unoptimized)]
impl Op for Extreme {
    fn grad_fn_name(&self) -> &'static str {
        if self.reduction == Reduction::Max { "AmaxBackward0" } else { "AminBackward0" }
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x] = expect_tensors(inputs);
        Class::Ordered.check(x.dtype())?;
        ensure!(self.axes.count(x.size()) > 0, Shape, "there are no elements to choose from");
        Ok(())
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        reduce(self.reduction, &x.array, self.axes, self.keepdim, Epilogue::total(x.dtype()))
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.leading(&mut Self { axes: self.axes.after(batch.rank()), ..*self }, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
        saver.save_results();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, share_among_ties(&g, [&saved[0], &saved[1]], self.axes, self.of_nan)?)
    }
}

/// The gradient of `x`, given that of a value that was `chosen` from it over `axes`.
#[on_demand(unoptimized)]
pub(super) fn share_among_ties(
    g: &DynTensor,
    [x, chosen]: [&DynTensor; 2],
    axes: AxisSet,
    of_nan: NanGradient,
) -> Result<DynTensor> {
    let (x, chosen) = (x.detach(), chosen.detach().with_kept_dims(axes, x.size())?);
    let gets_nan = if of_nan == NanGradient::Picked { x.isnan()? } else { chosen.isnan()? };
    let is_chosen = x.eq(&chosen)?.logical_or(&gets_nan)?;
    let mut share = g.widened()?.with_kept_dims(axes, x.size())?;
    share = share.div(is_chosen.sum_axes(axes, true)?.to_dtype(share.dtype())?)?;
    if of_nan == NanGradient::Spread {
        share = share.masked_fill(&gets_nan, f64::NAN)?;
    }
    is_chosen.where_cond(share, 0)?.into_dtype(g.dtype())
}

/// The position of the first maximum or minimum along `dim`, or of the first NaN. The dim stays, with size 1.
struct ArgExtreme {
    reduction: Reduction,
    dim: isize,
}

#[on_demand(unoptimized)]
impl Op for ArgExtreme {
    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x] = expect_tensors(inputs);
        Class::Ordered.check(x.dtype())?;
        ensure!(x.dim_size(self.dim)? > 0, Shape, "there are no elements to choose from");
        Ok(())
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [x] = expect_tensors(inputs);
        let axis = scalar_axis(self.dim, x.ndim())?;
        fast_path!(x.device(), arg_extreme(self.reduction, &x.array, axis))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        let (axis, length) = (scalar_axis(self.dim, x.ndim())?, x.dim_size(self.dim)?);
        if x.ndim() == 0 || x.numel() == 0 {
            return Array::full(0, AxisSet::from_iter([axis]).reduce(x.size(), true), DType::I64, x.device());
        }
        let is_extreme = x.eq(x.extreme(self.reduction, AxisSet::from_iter([axis]), true)?)?.logical_or(x.ne(x)?)?;
        let positions = DynTensor::arange(0, length, 1, DType::I64, x.device())?.view_along_axis(axis, x.ndim())?;
        Ok(is_extreme.where_cond(positions, length)?.amin_keepdim(self.dim)?.array)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.along(self, |op| &mut op.dim, inputs)
    }

    no_gradient!();
}
