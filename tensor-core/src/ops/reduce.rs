//! Sums, products, extremes and truth over any dims.

use crate::{
    autograd::Keep,
    device::{Array, Epilogue, Reduction},
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, attempt},
    error::{Result, ensure},
    layout::{AxisSet, Sizes},
};

/// The four public forms of each reduction, around one private method that takes axes and `keepdim`.
macro_rules! reduction_forms {
    ($($(#[$doc:meta])* $all:ident, $dim:ident, $keepdim:ident $(, $dims:ident)? => $method:expr;)*) => {
        impl DynTensor {$(
            $(#[$doc])*
            pub fn $all(&self) -> Result<Self> {
                attempt(stringify!($all), &[self], || $method(self, AxisSet::ALL, false))
            }

            #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") along `dim`, which is dropped.")]
            pub fn $dim(&self, dim: isize) -> Result<Self> {
                attempt(stringify!($dim), &[self], || $method(self, AxisSet::parse(&[dim], self.ndim())?, false))
            }

            #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") along `dim`, which stays with size 1.")]
            pub fn $keepdim(&self, dim: isize) -> Result<Self> {
                attempt(stringify!($keepdim), &[self], || $method(self, AxisSet::parse(&[dim], self.ndim())?, true))
            }

            $(
                /// The same over several dims. An empty list reduces none, where PyTorch's `sum` would reduce all.
                pub fn $dims(&self, dims: &[isize], keepdim: bool) -> Result<Self> {
                    attempt(stringify!($dims), &[self], || $method(self, AxisSet::parse(dims, self.ndim())?, keepdim))
                }
            )?
        )*}
    };
}
pub(super) use reduction_forms;

reduction_forms! {
    /// The sum of all elements. Integers and bools give `i64`.
    sum, sum_dim, sum_keepdim, sum_dims => Self::sum_axes;
    /// The mean of all elements, which is NaN if there are none.
    mean, mean_dim, mean_keepdim, mean_dims => Self::mean_axes;
    /// The product of all elements. Integers and bools give `i64`.
    prod, prod_dim, prod_keepdim => Self::prod_axes;
    /// The largest element, or NaN if there is one. Ties share the gradient evenly, and a NaN makes all of it NaN.
    amax, amax_dim, amax_keepdim, amax_dims => |x: &Self, axes, keepdim| {
        x.extreme_with(NanGradient::Spread, Reduction::Max, axes, keepdim)
    };
    /// The smallest element, or NaN if there is one. Ties share the gradient evenly, and a NaN makes all of it NaN.
    amin, amin_dim, amin_keepdim, amin_dims => |x: &Self, axes, keepdim| {
        x.extreme_with(NanGradient::Spread, Reduction::Min, axes, keepdim)
    };
    /// Whether no element is 0 or false. The result is `bool`, except that `u8` stays `u8`.
    all, all_dim, all_keepdim, all_dims => |x: &Self, axes, keepdim| x.truth(Reduction::Min, axes, keepdim);
    /// Whether some element is not 0 or false. The result is `bool`, except that `u8` stays `u8`.
    any, any_dim, any_keepdim, any_dims => |x: &Self, axes, keepdim| x.truth(Reduction::Max, axes, keepdim);
}

/// The gradient of an extreme that is NaN, in which PyTorch's `max` and `amax` differ.
#[derive(Clone, Copy, PartialEq)]
enum NanGradient {
    /// It goes to the elements that are NaN.
    Picked,
    /// It is NaN for all the elements that were compared.
    Spread,
}

impl DynTensor {
    /// Folds in the type `compute`, which the result has. An empty fold gives `empty`.
    fn fold(
        &self,
        reduction: Reduction,
        axes: AxisSet,
        keepdim: bool,
        epilogue: Epilogue,
        empty: i64,
    ) -> Result<Array> {
        let sizes = axes.reduce(self.size(), keepdim);
        if self.numel() == 0 {
            return epilogue.of_no_terms(empty, sizes, self.device());
        }
        self.device().backend().reduce(reduction, &self.array, axes, sizes, epilogue)
    }

    /// Gives a reduction's result, or its gradient, back the dims that it lost from `sizes`, so that it broadcasts.
    pub(super) fn restore(&self, axes: AxisSet, sizes: &[usize]) -> Result<Self> {
        if self.ndim() == 0 || self.ndim() == sizes.len() {
            Ok(self.alias())
        } else {
            self.reshape_to(axes.reduce(sizes, true))
        }
    }

    pub(super) fn sum_axes(&self, axes: AxisSet, keepdim: bool) -> Result<Self> {
        let (dtype, sizes) = (self.dtype().sum(), self.sizes());
        let sum = self.fold(Reduction::Sum, axes, keepdim, Epilogue::total(dtype), 0)?;
        Ok(self.derive("SumBackward0", sum, &[], move |g, _| g.restore(axes, &sizes)?.expand_to(sizes)))
    }

    /// Undoes a broadcast from `sizes`.
    #[inline]
    pub(crate) fn sum_to(self, sizes: &Sizes) -> Result<Self> {
        let added = self.ndim() - sizes.len();
        let repeated = (0..self.ndim()).filter(|&axis| axis < added || sizes[axis - added] != self.size()[axis]);
        let sum = self.sum_axes(repeated.collect(), added == 0)?;
        if sum.array.sizes() == sizes { Ok(sum) } else { sum.reshape_to(*sizes) }
    }

    pub(super) fn mean_axes(&self, axes: AxisSet, keepdim: bool) -> Result<Self> {
        Class::Float.check(self.dtype())?;
        let (sizes, count) = (self.sizes(), axes.count(self.size()));
        let mean = self.fold(Reduction::Sum, axes, keepdim, Epilogue { dtype: self.dtype(), divisor: count }, 0)?;
        Ok(self.derive("MeanBackward0", mean, &[], move |g, _| (g / count)?.restore(axes, &sizes)?.expand_to(sizes)))
    }

    fn prod_axes(&self, axes: AxisSet, keepdim: bool) -> Result<Self> {
        let dtype = self.dtype().sum();
        let product = self.fold(Reduction::Product, axes, keepdim, Epilogue::total(dtype), 1)?;
        Ok(self.derive("ProdBackward0", product, &[Keep::Tensor(self)], move |g, saved| {
            let x = saved[0].widened()?;
            let others = match (0..x.ndim()).find(|&axis| axes.contains(axis)) {
                Some(axis) if axes != AxisSet::ALL => x.product_of_others(axis as isize)?,
                _ => x.flatten(0, -1)?.product_of_others(0)?.reshape_to(x.sizes())?,
            };
            (others * g.widened()?.restore(axes, x.size())?)?.to_dtype(g.dtype())
        }))
    }

    /// For each element, the product of the others along `dim`. It halves the problem and never divides, so zeros
    /// need no special case, in derivatives of any order.
    fn product_of_others(&self, dim: isize) -> Result<Self> {
        let length = self.size()[dim as usize];
        if length <= 1 {
            return self.filled_like(1);
        }
        let half = length / 2;
        let [left, right, odd] = [(0, half), (half, half), (2 * half, length % 2)]
            .map(|(start, length)| self.narrow(dim, start as isize, length));
        let (left, right) = (left?, right?);
        let outside = Self::cat(&[left.mul(&right)?, odd?], dim)?.product_of_others(dim)?;
        let (of_pairs, of_odd) = (outside.narrow(dim, 0, half)?, outside.narrow(dim, half as isize, length % 2)?);
        Self::cat(&[of_pairs.mul(&right)?, of_pairs.mul(&left)?, of_odd], dim)
    }

    pub(super) fn extreme(&self, reduction: Reduction, axes: AxisSet, keepdim: bool) -> Result<Self> {
        self.extreme_with(NanGradient::Picked, reduction, axes, keepdim)
    }

    fn extreme_with(&self, of_nan: NanGradient, reduction: Reduction, axes: AxisSet, keepdim: bool) -> Result<Self> {
        ensure!(axes.count(self.size()) > 0, Shape, "there are no elements to choose from");
        let extreme = self.fold(reduction, axes, keepdim, Epilogue::total(self.dtype()), 0)?;
        let name = if reduction == Reduction::Max { "AmaxBackward0" } else { "AminBackward0" };
        Ok(self.derive(name, extreme, &[Keep::Tensor(self), Keep::Result], move |g, saved| {
            let (x, extreme) = (saved[0].detach(), saved[1].detach().restore(axes, saved[0].size())?);
            let is_chosen =
                x.eq(&extreme)?.logical_or(if of_nan == NanGradient::Picked { &x } else { &extreme }.isnan()?)?;
            let share = g.widened()?.restore(axes, x.size())?;
            let share = share.div(is_chosen.sum_axes(axes, true)?.to_dtype(share.dtype())?)?;
            let share =
                if of_nan == NanGradient::Spread { share.masked_fill(&extreme.isnan()?, f64::NAN)? } else { share };
            is_chosen.where_cond(share, 0)?.to_dtype(g.dtype())
        }))
    }

    fn truth(&self, reduction: Reduction, axes: AxisSet, keepdim: bool) -> Result<Self> {
        let empty = (reduction == Reduction::Min).into();
        let epilogue = Epilogue::total(if self.dtype() == DType::U8 { DType::U8 } else { DType::Bool });
        self.to_dtype(DType::Bool)?.fold(reduction, axes, keepdim, epilogue, empty).map(Self::untracked)
    }
}
