//! Ops that work along one dim: softmax, running sums, sorting, and the positions of extremes.

use super::{Arg, elementwise::table};
use crate::{
    autograd::Keep,
    device::{Array, Reduction, RowOp, Softmax},
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, attempt},
    error::{Result, ensure},
    layout::{AxisSet, Sizes, scalar_axis},
};

/// The forms of `max` and `argmax`, or of their opposites.
macro_rules! extremes {
    ($($word:literal, $Reduction:ident, $grad_fn:literal: $all:ident $dim:ident $keepdim:ident, $arg:ident $arg_dim:ident $arg_keepdim:ident;)*) => {
        impl DynTensor {$(
            #[doc = concat!("The ", $word, " element, or NaN if there is one. Ties share the gradient evenly.")]
            pub fn $all(&self) -> Result<Self> {
                let extreme = attempt(stringify!($all), &[self], || self.extreme(Reduction::$Reduction, AxisSet::ALL, false))?;
                Ok(extreme.named(concat!($grad_fn, "1")))
            }

            #[doc = concat!("The ", $word, " elements along `dim`, which is dropped, and their positions. The first of a tie wins.")]
            pub fn $dim(&self, dim: isize) -> Result<(Self, Self)> {
                attempt(stringify!($dim), &[self], || self.pick(Reduction::$Reduction, dim, false, concat!($grad_fn, "0")))
            }

            #[doc = concat!("As [`", stringify!($dim), "`](Self::", stringify!($dim), "), but `dim` stays with size 1.")]
            pub fn $keepdim(&self, dim: isize) -> Result<(Self, Self)> {
                attempt(stringify!($keepdim), &[self], || self.pick(Reduction::$Reduction, dim, true, concat!($grad_fn, "0")))
            }

            #[doc = concat!("The row-major position of the first ", $word, " element, or of the first NaN.")]
            pub fn $arg(&self) -> Result<Self> {
                attempt(stringify!($arg), &[self], || self.detach().flatten(0, -1)?.$arg_dim(0))
            }

            #[doc = concat!("[`", stringify!($arg), "`](Self::", stringify!($arg), ") along `dim`, which is dropped.")]
            pub fn $arg_dim(&self, dim: isize) -> Result<Self> {
                attempt(stringify!($arg_dim), &[self], || self.$arg_keepdim(dim)?.squeeze(dim))
            }

            #[doc = concat!("[`", stringify!($arg), "`](Self::", stringify!($arg), ") along `dim`, which stays with size 1.")]
            pub fn $arg_keepdim(&self, dim: isize) -> Result<Self> {
                attempt(stringify!($arg_keepdim), &[self], || self.locate(Reduction::$Reduction, dim))
            }
        )*}
    };
}
extremes! {
    "largest", Max, "MaxBackward": max max_dim max_keepdim, argmax argmax_dim argmax_keepdim;
    "smallest", Min, "MinBackward": min min_dim min_keepdim, argmin argmin_dim argmin_keepdim;
}

impl DynTensor {
    /// `exp(x)`, scaled so that it sums to 1 along `dim`.
    pub fn softmax(&self, dim: isize) -> Result<Self> {
        attempt("softmax", &[self], || self.softmax_as(Softmax::Plain, dim))
    }

    pub(super) fn softmax_as(&self, kind: Softmax, dim: isize) -> Result<Self> {
        let array = self.run_softmax(kind, dim)?;
        Ok(self.derive("SoftmaxBackward0", array, &[Keep::Result], move |g, saved| {
            let (wide, out) = (g.widened()?, saved[0].widened()?);
            // What a hidden position holds must not reach the others.
            let times_out = |x: Self| if kind == Softmax::Masked { x.mul_or_zero(&out) } else { x * &out };
            times_out(wide.sub(times_out(wide.alias())?.sum_keepdim(dim)?)?)?.to_dtype(g.dtype())
        }))
    }

    /// The logarithm of [`softmax`](Self::softmax), precise even where that is tiny.
    pub fn log_softmax(&self, dim: isize) -> Result<Self> {
        let array = attempt("log_softmax", &[self], || self.run_softmax(Softmax::Log, dim))?;
        Ok(self.derive("LogSoftmaxBackward0", array, &[Keep::Result], move |g, saved| {
            let (wide, logs) = (g.widened()?, saved[0].widened()?);
            let total = wide.sum_keepdim(dim)?;
            table::LogSoftmaxGradient.apply(&mut [&wide, &logs, &total].map(Arg::Borrowed))?.to_dtype(g.dtype())
        }))
    }

    /// The running sum along `dim`. Integers and bools give `i64`.
    pub fn cumsum(&self, dim: isize) -> Result<Self> {
        let dtype = self.dtype().sum();
        let array = attempt("cumsum", &[self], || self.rows(RowOp::Cumsum, dim, dtype.compute(), dtype))?;
        Ok(self.derive("CumsumBackward0", array, &[], move |g, _| g.flip(&[dim])?.cumsum(dim)?.flip(&[dim])))
    }

    /// The elements in order along `dim`, and where each came from. The sort is stable, and NaN is the largest.
    pub fn sort(&self, dim: isize, descending: bool) -> Result<(Self, Self)> {
        attempt("sort", &[self], || {
            let indices = self.argsort(dim, descending)?;
            Ok((self.gather(dim, &indices)?.named("SortBackward0"), indices))
        })
    }

    /// The positions that [`sort`](Self::sort) gives.
    pub fn argsort(&self, dim: isize, descending: bool) -> Result<Self> {
        attempt("argsort", &[self], || self.order(self.length(dim)?, dim, descending))
    }

    /// The `k` largest or smallest elements along `dim`, best first, and their positions.
    pub fn topk(&self, k: usize, dim: isize, largest: bool) -> Result<(Self, Self)> {
        attempt("topk", &[self], || {
            let length = self.length(dim)?;
            ensure!(k <= length, Value, "cannot pick {k} of the {length} elements along dim {dim}");
            // PyTorch gives a tensor of rank 0 back even for a `k` of 0.
            let indices = self.order(if self.ndim() == 0 { 1 } else { k }, dim, largest)?;
            Ok((self.gather(dim, &indices)?.named("TopkBackward0"), indices))
        })
    }

    fn length(&self, dim: isize) -> Result<usize> {
        Ok(self.size().get(scalar_axis(dim, self.ndim())?).copied().unwrap_or(1))
    }

    fn order(&self, count: usize, dim: isize, descending: bool) -> Result<Self> {
        self.rows(RowOp::Order { count, descending }, dim, self.dtype(), DType::I64).map(Self::untracked)
    }

    fn locate(&self, reduction: Reduction, dim: isize) -> Result<Self> {
        ensure!(self.length(dim)? > 0, Shape, "there are no elements to choose from");
        let op = RowOp::Extreme { largest: reduction == Reduction::Max };
        self.rows(op, dim, self.dtype().compute(), DType::I64).map(Self::untracked)
    }

    fn pick(&self, reduction: Reduction, dim: isize, keepdim: bool, grad_fn: &'static str) -> Result<(Self, Self)> {
        let indices = self.locate(reduction, dim)?;
        let values = self.gather(dim, &indices)?;
        Ok(if keepdim {
            (values.named(grad_fn), indices)
        } else {
            (values.squeeze(dim)?.named(grad_fn), indices.squeeze(dim)?)
        })
    }

    fn run_softmax(&self, kind: Softmax, dim: isize) -> Result<Array> {
        Class::Float.check(self.dtype())?;
        let (axis, length) = (scalar_axis(dim, self.ndim())?, self.length(dim)?);
        if self.numel() == 0 {
            return Ok(self.array.clone());
        }
        let outer: usize = self.size()[..axis].iter().product();
        let sizes = [outer, length, self.numel() / outer / length].into_iter().collect();
        let backend = self.device().backend();
        let x = self.array.contiguous_as(backend.operand_type(self.dtype()))?.reshape(sizes)?;
        backend.softmax(kind, &x)?.cast(self.dtype())?.reshape(self.sizes())
    }

    /// Runs a row kernel along `dim`, on the elements as `compute`, for a result of `dtype`.
    fn rows(&self, op: RowOp, dim: isize, compute: DType, dtype: DType) -> Result<Array> {
        let axis = scalar_axis(dim, self.ndim())?;
        if self.ndim() == 0 {
            return self.detach().unsqueeze(0)?.rows(op, 0, compute, dtype)?.reshape(Sizes::new());
        }
        let mut sizes = self.sizes();
        sizes[axis] = op.width(sizes[axis]);
        if sizes.contains(&0) {
            return Ok(Self::empty(&sizes, dtype, self.device())?.array);
        }
        let run = |x: &Array| self.device().backend().rows(op, &x.contiguous_as(compute)?)?.cast(dtype);
        if axis + 1 == self.ndim() {
            return run(&self.array);
        }
        let order: Sizes = (0..self.ndim()).filter(|&other| other != axis).chain([axis]).collect();
        Ok(run(&self.array.view(|layout| layout.permute(&order)))?.view(|layout| layout.unpermute(&order)))
    }
}
