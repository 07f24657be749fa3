//! The elements at given ranks in sorted order: the k-th smallest, medians and quantiles.

use super::extremes::{NanGradient, share_among_ties};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors, no_gradient},
    device::{Array, Offer, fast_path},
    dtype::{Class, DType, Scalar},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{AxisSet, Sizes, around, checked_sizes, scalar_axis},
};
use tenshape_macros::on_demand;

/// How to choose a quantile that lies between two elements: PyTorch's `interpolation`.
///
/// ```
/// use tenshape::{QuantileMethod, prelude::*};
///
/// let x = tensor![10.0, 20.0].into_dyn();
/// assert_eq!(x.quantiles(&[0.25], None, false, QuantileMethod::Linear)?.item::<f32>()?, 12.5);
/// assert_eq!(x.quantiles(&[0.25], None, false, QuantileMethod::Higher)?.item::<f32>()?, 20.0);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum QuantileMethod {
    /// On the straight line between the two.
    #[default]
    Linear,
    /// The smaller.
    Lower,
    /// The larger.
    Higher,
    /// Their mean.
    Midpoint,
    /// The nearer, or halfway between them, the one whose rank is even.
    Nearest,
}

#[on_demand]
impl DynTensor {
    /// The `k`-th smallest elements along `dim`, which is dropped, and their positions. `k` counts from 1, and NaN is the
    /// largest.
    pub fn kthvalue(&self, k: usize, dim: isize) -> Result<(Self, Self)> {
        in_op("kthvalue", &[self], || self.picked(dim, self.kth_position(k, dim)?, false, "KthvalueBackward0"))
    }

    /// As [`kthvalue`](Self::kthvalue), but `dim` stays with size 1.
    pub fn kthvalue_keepdim(&self, k: usize, dim: isize) -> Result<(Self, Self)> {
        in_op("kthvalue_keepdim", &[self], || self.picked(dim, self.kth_position(k, dim)?, true, "KthvalueBackward0"))
    }

    /// The middle element, or the lower of the two in the middle. It is NaN if there is one, or if there are no floats.
    /// Ties share the gradient evenly.
    pub fn median(&self) -> Result<Self> {
        in_op("median", &[self], || Median.apply([self]))
    }

    /// The [`median`](Self::median) along `dim`, which is dropped, and its position.
    pub fn median_dim(&self, dim: isize) -> Result<(Self, Self)> {
        in_op("median_dim", &[self], || self.picked(dim, self.median_position(dim)?, false, "MedianBackward1"))
    }

    /// As [`median_dim`](Self::median_dim), but `dim` stays with size 1.
    pub fn median_keepdim(&self, dim: isize) -> Result<(Self, Self)> {
        in_op("median_keepdim", &[self], || self.picked(dim, self.median_position(dim)?, true, "MedianBackward1"))
    }

    /// The value that lies the fraction `q` of the way through the sorted elements, by linear interpolation. It is NaN if
    /// there is one.
    pub fn quantile(&self, q: f64) -> Result<Self> {
        self.quantiles(&[q], None, false, QuantileMethod::Linear)?.squeeze(0)
    }

    /// [`quantile`](Self::quantile) along `dim`, which is dropped.
    pub fn quantile_dim(&self, q: f64, dim: isize) -> Result<Self> {
        self.quantiles(&[q], Some(dim), false, QuantileMethod::Linear)?.squeeze(0)
    }

    /// [`quantile`](Self::quantile) along `dim`, which stays with size 1.
    pub fn quantile_keepdim(&self, q: f64, dim: isize) -> Result<Self> {
        let sizes = in_op("quantile", &[self], || AxisSet::parse(&[dim], self.ndim()))?.reduce(self.size(), true);
        self.quantile_dim(q, dim)?.reshape_to(sizes)
    }

    /// Several quantiles from one sort, along `dim` or of all the elements. A new first dim has one for each of `q`.
    pub fn quantiles(&self, q: &[f64], dim: Option<isize>, keepdim: bool, method: QuantileMethod) -> Result<Self> {
        in_op("quantile", &[self], || {
            Class::Float.check(self.dtype())?;
            ensure!(self.numel() > 0, Shape, "there are no elements to choose from");
            for q in q {
                ensure!((0.0..=1.0).contains(q), Value, "`q` must be from 0 to 1, not {q}");
            }
            let (axes, lines) = match dim {
                Some(dim) => {
                    let axis = scalar_axis(dim, self.ndim())?;
                    (AxisSet::from_iter([axis]), around(self.at_least_1d()?.size(), axis))
                }
                None => (AxisSet::ALL, around(&[self.numel()], 0)),
            };
            let sizes = checked_sizes(&[&[q.len()], &axes.reduce(self.size(), keepdim)[..]].concat())?;
            let quantiles = quantiles_of_lines(&self.reshape_to(lines)?, q, method)?;
            quantiles.transpose(0, 1)?.reshape_to(sizes)?.into_dtype(self.dtype())
        })
    }

    fn kth_position(&self, k: usize, dim: isize) -> Result<Self> {
        Class::Numeric.check(self.dtype())?;
        let (axis, length) = (scalar_axis(dim, self.ndim())?, self.dim_size(dim)?);
        ensure!(length > 0, Shape, "there are no elements to choose from");
        ensure!((1..=length).contains(&k), Value, "`k` must be from 1 to the size {length} of dim {dim}, not {k}");
        if self.ndim() == 0 || self.numel() == 0 {
            return Self::zeros(&AxisSet::from_iter([axis]).reduce(self.size(), true), DType::I64, self.device());
        }
        KthPosition { axis, rank: k - 1 }.apply([self])
    }

    fn median_position(&self, dim: isize) -> Result<Self> {
        let (x, middle) = (self.detach(), self.kth_position(self.dim_size(dim)?.div_ceil(2), dim)?);
        if !x.dtype().is_floating_point() {
            return Ok(middle);
        }
        // It is the position of the first NaN, if there is one.
        let largest = x.argmax_keepdim(dim)?;
        x.take_along(dim, &largest)?.isnan()?.where_cond(largest, middle)
    }
}

/// The quantiles along the middle one of three dims, which they replace.
#[on_demand]
fn quantiles_of_lines(x: &DynTensor, q: &[f64], method: QuantileMethod) -> Result<DynTensor> {
    let (last, compute) = (x.size()[1] - 1, x.dtype().compute());
    // As in PyTorch, a rank is computed in the elements' precision, which decides whether it is a whole number. That
    // is only done while the precision holds every rank.
    let precision = if last as u64 >> compute.mantissa_digits() == 0 { compute } else { DType::F64 };
    let rounded = |value: f64| Scalar::Float(value).cast(precision).to::<f64>();
    let (mut ranks, mut weights) = (Vec::new(), Vec::new());
    for &q in q {
        let rank = rounded(rounded(q) * last as f64);
        let [below, above] = match method {
            QuantileMethod::Linear | QuantileMethod::Midpoint => [rank.floor(), rank.ceil()],
            QuantileMethod::Lower => [rank.floor(); 2],
            QuantileMethod::Higher => [rank.ceil(); 2],
            QuantileMethod::Nearest => [rank.round_ties_even(); 2],
        };
        ranks.extend([below as i64, above as i64]);
        weights.push(if method == QuantileMethod::Midpoint { 0.5 } else { rank - below });
    }
    let order = x.argsort(1, false)?;
    let (ranks, largest) = (DynTensor::from_vec(ranks, &[2 * q.len()])?.to(x.device())?, order.narrow(1, -1, 1)?);
    let has_nan = x.detach().gather_unchecked(1, &largest)?.isnan()?;
    let pairs = x.gather_unchecked(1, &has_nan.where_cond(largest, order.select_unchecked(1, &ranks)?)?)?.widened()?;
    let pairs = pairs.reshape_to(Sizes::from_iter([x.size()[0], q.len(), 2, x.size()[2]]))?;
    if !matches!(method, QuantileMethod::Linear | QuantileMethod::Midpoint) {
        return pairs.select(2, 0);
    }
    let weights = DynTensor::from_vec(weights, &[q.len(), 1])?.into_dtype(compute)?.to(x.device())?;
    pairs.select(2, 0)?.lerp(pairs.select(2, 1)?, weights)
}

/// The position of the element that a stable sort along `axis` puts at `rank`. The input is not empty.
struct KthPosition {
    axis: usize,
    rank: usize,
}

#[on_demand]
impl Op for KthPosition {
    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [x] = expect_tensors(inputs);
        fast_path!(x.device(), kth_position(&x.array, self.axis, self.rank))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        let order = x.device().backend().argsort(&x.array, self.axis, self.rank + 1, false)?;
        order.view(|layout| layout.narrow(self.axis, self.rank, 1, 1)).copy_distinct()
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        // The kernels take no empty array.
        if batch.count() == 0 {
            return Ok(None);
        }
        batch.leading(&mut Self { axis: self.axis + batch.rank(), ..*self }, inputs)
    }

    no_gradient!();
}

struct Median;

#[on_demand]
impl Op for Median {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "MedianBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        let is_nan = x.numel() == 0 && x.dtype().is_floating_point();
        Ok(if is_nan { x.new_full(&[], f64::NAN)? } else { x.flatten(0, -1)?.median_dim(0)?.0 }.array)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
        saver.save_results();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, share_among_ties(&g, [&saved[0], &saved[1]], AxisSet::ALL, NanGradient::Picked)?)
    }
}
