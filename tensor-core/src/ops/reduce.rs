//! Sums, means, products, `all` and `any`, over any dims.

use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors, no_gradient},
    device::{Array, Epilogue, Offer, Reduction},
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::Result,
    layout::{AxisSet, MAX_RANK},
};

/// The four public forms of each reduction, around one private method that takes axes and `keepdim`.
macro_rules! reduction_forms {
    ($($(#[$doc:meta])* $all:ident, $dim:ident, $keepdim:ident $(, $dims:ident)? => $method:expr;)*) => {
        #[tenshape_macros::on_demand]
        impl DynTensor {$(
            $(#[$doc])*
            pub fn $all(&self) -> Result<Self> {
                in_op(stringify!($all), &[self], || $method(self, AxisSet::ALL, false))
            }

            #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") along `dim`, which is dropped.")]
            pub fn $dim(&self, dim: isize) -> Result<Self> {
                in_op(stringify!($dim), &[self], || $method(self, AxisSet::parse(&[dim], self.ndim())?, false))
            }

            #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") along `dim`, which stays with size 1.")]
            pub fn $keepdim(&self, dim: isize) -> Result<Self> {
                in_op(stringify!($keepdim), &[self], || $method(self, AxisSet::parse(&[dim], self.ndim())?, true))
            }

            $(
                /// The same over several dims. An empty list reduces none, where PyTorch's `sum` would reduce all.
                pub fn $dims(&self, dims: &[isize], keepdim: bool) -> Result<Self> {
                    in_op(stringify!($dims), &[self], || $method(self, AxisSet::parse(dims, self.ndim())?, keepdim))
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
    prod, prod_dim, prod_keepdim => |x, axes, keepdim| Prod { axes, keepdim }.apply([x]);
    /// Whether no element is 0 or false. The result is `bool`, except that `u8` stays `u8`.
    all, all_dim, all_keepdim, all_dims => |x, axes, keepdim| AllOrAny { reduction: Reduction::Min, axes, keepdim }.apply([x]);
    /// Whether some element is not 0 or false. The result is `bool`, except that `u8` stays `u8`.
    any, any_dim, any_keepdim, any_dims => |x, axes, keepdim| AllOrAny { reduction: Reduction::Max, axes, keepdim }.apply([x]);
}

impl DynTensor {
    pub(super) fn sum_axes(&self, axes: AxisSet, keepdim: bool) -> Result<Self> {
        Sum { axes, keepdim }.apply([self])
    }

    pub(super) fn mean_axes(&self, axes: AxisSet, keepdim: bool) -> Result<Self> {
        Mean { axes, keepdim }.apply([self])
    }

    /// The result of a reduction of `sizes` over `axes`, or its gradient, in the shape that `keepdim` gives.
    pub(super) fn with_kept_dims(&self, axes: AxisSet, sizes: &[usize]) -> Result<Self> {
        if self.ndim() == 0 || self.ndim() == sizes.len() {
            Ok(self.alias())
        } else {
            self.reshape_to(axes.reduce(sizes, true))
        }
    }
}

/// Calls the device's kernel, unless `x` is empty.
pub(super) fn reduce(
    reduction: Reduction,
    x: &Array,
    axes: AxisSet,
    keepdim: bool,
    epilogue: Epilogue,
) -> Result<Array> {
    if x.dtype().is_complex() {
        assert!(reduction == Reduction::Sum, "only a sum keeps the parts apart");
        let epilogue = Epilogue { dtype: x.dtype().to_real(), ..epilogue };
        let rank = x.sizes().len();
        if (1..MAX_RANK).contains(&rank) && !axes.contains(rank - 1) {
            let axes = (0..rank).filter(|&axis| axes.contains(axis)).collect();
            return reduce(reduction, &x.pairs()?, axes, keepdim, epilogue)?.as_complex();
        }
        return x.map_parts(&|part| reduce(reduction, part, axes, keepdim, epilogue));
    }
    let sizes = axes.reduce(x.sizes(), keepdim);
    if x.numel() == 0 {
        // The only minimum that is taken of nothing is that of `all`.
        let identity = matches!(reduction, Reduction::Product | Reduction::Min).into();
        return epilogue.empty_result(identity, sizes, x.device());
    }
    x.device().backend().reduce(reduction, x, axes, sizes, epilogue)
}

struct Sum {
    axes: AxisSet,
    keepdim: bool,
}

impl Op for Sum {
    fn grad_fn_name(&self) -> &'static str {
        "SumBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        reduce(Reduction::Sum, &x.array, self.axes, self.keepdim, Epilogue::total(x.dtype().sum()))
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.leading(&mut Self { axes: self.axes.after(batch.rank()), ..*self }, inputs)
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let sizes = sink.input_sizes(0);
        sink.accumulate(0, g.with_kept_dims(self.axes, &sizes)?.expand_to(sizes)?)
    }
}

struct Mean {
    axes: AxisSet,
    keepdim: bool,
}

impl Op for Mean {
    fn grad_fn_name(&self) -> &'static str {
        "MeanBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x] = expect_tensors(inputs);
        Class::FloatOrComplex.check(x.dtype())
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        let epilogue = Epilogue { dtype: x.dtype(), divisor: self.axes.count(x.size()) };
        reduce(Reduction::Sum, &x.array, self.axes, self.keepdim, epilogue)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.leading(&mut Self { axes: self.axes.after(batch.rank()), ..*self }, inputs)
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let sizes = sink.input_sizes(0);
        sink.accumulate(0, (g / self.axes.count(&sizes))?.with_kept_dims(self.axes, &sizes)?.expand_to(sizes)?)
    }
}

struct Prod {
    axes: AxisSet,
    keepdim: bool,
}

impl Op for Prod {
    fn grad_fn_name(&self) -> &'static str {
        "ProdBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        if x.dtype().is_complex() {
            return Ok(x.complex_prod(self.axes, self.keepdim)?.array);
        }
        reduce(Reduction::Product, &x.array, self.axes, self.keepdim, Epilogue::total(x.dtype().sum()))
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.leading(&mut Self { axes: self.axes.after(batch.rank()), ..*self }, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (x, axes) = (saved[0].widened()?, self.axes);
        let others = match (0..x.ndim()).find(|&axis| axes.contains(axis)) {
            Some(axis) if axes != AxisSet::ALL => product_of_others(&x, axis as isize)?,
            _ => product_of_others(&x.flatten(0, -1)?, 0)?.reshape_to(x.sizes())?,
        };
        let others = if x.dtype().is_complex() { others.conj()? } else { others };
        sink.accumulate(0, (others * g.widened()?.with_kept_dims(axes, x.size())?)?.into_dtype(g.dtype())?)
    }
}

/// For each element, the product of the others along `dim`. It halves the problem and never divides, so zeros need no
/// special case, in derivatives of any order.
fn product_of_others(x: &DynTensor, dim: isize) -> Result<DynTensor> {
    let length = x.size()[dim as usize];
    if length <= 1 {
        return x.new_ones(x.size());
    }
    let half = length / 2;
    let [left, right, odd] =
        [(0, half), (half, half), (2 * half, length % 2)].map(|(start, length)| x.narrow(dim, start as isize, length));
    let (left, right) = (left?, right?);
    let outside = product_of_others(&DynTensor::cat(&[left.mul(&right)?, odd?], dim)?, dim)?;
    let (of_pairs, of_odd) = (outside.narrow(dim, 0, half)?, outside.narrow(dim, half as isize, length % 2)?);
    DynTensor::cat(&[of_pairs.mul(&right)?, of_pairs.mul(&left)?, of_odd], dim)
}

/// `all` is the minimum of bools, and `any` the maximum.
struct AllOrAny {
    reduction: Reduction,
    axes: AxisSet,
    keepdim: bool,
}

impl Op for AllOrAny {
    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        let epilogue = Epilogue::total(if x.dtype() == DType::U8 { DType::U8 } else { DType::Bool });
        reduce(self.reduction, &x.alias().into_dtype(DType::Bool)?.array, self.axes, self.keepdim, epilogue)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.leading(&mut Self { axes: self.axes.after(batch.rank()), ..*self }, inputs)
    }

    no_gradient!();
}
