//! The norms of vectors. The gradient is 0 where the norm is 0, as in PyTorch.
//!
//! A result that fits the dtype is right even if the powers that it sums would overflow or underflow.

use super::{elementwise::table, reduce::reduction_forms};
use crate::{
    autograd::{Arg, Op, Saver, Sink, expect_tensors},
    device::{Array, Device, Reduction},
    dtype::Class,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{AxisSet, MAX_RANK},
    scalar::{Rescaling, with_lane},
};
use tenshape_macros::on_demand;

reduction_forms! {
    /// The Euclidean norm of all elements.
    norm, norm_dim, norm_keepdim => |x: &Self, axes, keepdim| x.norm_axes(axes, 2.0, keepdim);
}

#[on_demand]
impl DynTensor {
    /// `sum(abs(x)^p)^(1 / p)` over several dims. A `p` of 0 counts the elements that are not 0, and an infinite one
    /// picks the largest magnitude, or if it is negative, the smallest.
    pub fn norm_dims(&self, dims: &[isize], p: f64, keepdim: bool) -> Result<Self> {
        in_op("norm_dims", &[self], || self.norm_axes(AxisSet::parse(dims, self.ndim())?, p, keepdim))
    }

    fn norm_axes(&self, axes: AxisSet, p: f64, keepdim: bool) -> Result<Self> {
        if self.dtype().is_complex() {
            return match p {
                // This is smooth where an element is 0, and `abs` is not.
                2.0 if self.ndim() < MAX_RANK => {
                    let with_parts = (0..=self.ndim()).filter(|&axis| axes.contains(axis) || axis == self.ndim());
                    let norm = self.view_as_real()?.norm_axes(with_parts.collect(), p, keepdim)?;
                    if keepdim { norm.squeeze(-1) } else { Ok(norm) }
                }
                _ => self.abs()?.norm_axes(axes, p, keepdim),
            };
        }
        Class::Float.check(self.dtype())?;
        ensure!(!p.is_nan(), Value, "`p` cannot be NaN");
        let x = self.widened()?;
        let sum = |terms: Self| terms.sum_axes(axes, keepdim);
        let norm = match p {
            1.0 => sum(x.abs()?)?,
            // `sign` keeps the graph, with a gradient of 0, but takes NaN for 0.
            0.0 => sum(x.sign()?.abs()?.masked_fill(&x.isnan()?, 1)?)?,
            f64::INFINITY => x.abs()?.extreme(Reduction::Max, axes, keepdim)?,
            f64::NEG_INFINITY => x.abs()?.extreme(Reduction::Min, axes, keepdim)?,
            // Such powers lie nearer to 1 than the elements do.
            0.0..1.0 => power(sum(power(x.abs()?, p)?)?, p.recip())?,
            _ => PNorm { axes, p, keepdim }.apply([&x])?,
        };
        Ok(norm.into_dtype(self.dtype())?.with_grad_fn("LinalgVectorNormBackward0"))
    }

    /// Sums the squares over `axes` without overflow or underflow, for untracked `f32`s or `f64`s. Returns
    /// `(x * unit, the sums of its squares, unit)`, where `unit` holds a power of two for each sum.
    ///
    /// `unit` is `None` if it is known to be 1 everywhere. A GPU never checks that, since it would have to wait.
    pub(super) fn rescaled_squares(&self, axes: AxisSet, keepdim: bool) -> Result<(Self, Self, Option<Self>)> {
        let (squares, rescaling) = (self.square()?.sum_axes(axes, keepdim)?, Rescaling::of(self.dtype()));
        if self.device() == Device::Cpu {
            let sums = squares.all_examples()?.array.readable()?;
            if with_lane!(self.dtype(), float T => are_precise(sums.as_slice::<T>(), rescaling)) {
                return Ok((self.alias(), squares, None));
            }
        }
        let unit = squares.rescaling_factor(rescaling)?;
        let scaled = self.mul(unit.with_kept_dims(axes, self.size())?)?;
        let squares = scaled.square()?.sum_axes(axes, keepdim)?;
        Ok((scaled, squares, Some(unit)))
    }

    /// For each of these sums of squares, the power of two to multiply the elements by: see [`Rescaling`].
    pub(super) fn rescaling_factor(&self, rescaling: Rescaling) -> Result<Self> {
        let [limit, boost] = [rescaling.limit, rescaling.boost].map(|number| Arg::Number(number.into()));
        table::RescalingFactor.apply(&mut [Arg::Borrowed(self), limit, boost])
    }
}

/// The norm for a finite `p` above 1 or below 0.
#[derive(Clone, Copy)]
pub(super) struct PNorm {
    pub(super) axes: AxisSet,
    pub(super) p: f64,
    pub(super) keepdim: bool,
}

#[on_demand]
impl Op for PNorm {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "LinalgVectorNormBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let ([x], Self { axes, p, keepdim }) = (expect_tensors(inputs), *self);
        let norm = if p == 2.0 {
            let (_, mut squares, unit) = x.rescaled_squares(axes, keepdim)?;
            squares.sqrt_()?;
            if let Some(unit) = unit { (squares / unit)? } else { squares }
        } else {
            // Divided by the magnitude that counts most, the powers are at most 1, and one of them is 1.
            let magnitudes = x.abs()?;
            let leading = match x.numel() {
                0 => x.sum_axes(axes, true)?,
                _ => magnitudes.extreme(if p > 0.0 { Reduction::Max } else { Reduction::Min }, axes, true)?,
            };
            let leading = leading.masked_fill(&leading.eq(0)?.logical_or(leading.isinf()?)?, 1)?;
            let norm = ((magnitudes / &leading)?.pow_(p)?.sum_axes(axes, true)?.pow(p.recip())? * leading)?;
            norm.reshape_to(axes.reduce(x.size(), keepdim))?
        };
        Ok(norm.array)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
        saver.save_results();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        // Dividing by the result keeps the powers in range, so the gradient needs no rescaling of its own.
        let (x, Self { axes, p, .. }) = (&saved[0], *self);
        let norm = saved[1].with_kept_dims(axes, x.size())?;
        let is_zero = norm.eq(0)?;
        let ratios = x.div(norm.masked_fill(&is_zero, 1)?)?;
        let slopes = if p == 2.0 { ratios } else { (power(ratios.abs()?, p - 1.0)? * x.sign()?)? };
        let g = g.with_kept_dims(axes, x.size())?.masked_fill(&is_zero, 0)?;
        sink.accumulate(0, if p > 0.0 { slopes * g } else { slopes.mul_or_zero(g) }?)
    }
}

fn are_precise<T: Copy + Into<f64>>(sums: &[T], rescaling: Rescaling) -> bool {
    sums.iter().all(|&sum| rescaling.is_precise(sum.into()))
}

/// `pow`, with the gradient 0 at 0.
#[on_demand]
pub(super) fn power(base: DynTensor, exponent: f64) -> Result<DynTensor> {
    let is_zero = base.eq(0)?;
    base.masked_fill(&is_zero, 1)?.pow(exponent)?.masked_fill(&is_zero, 0_f64.powf(exponent))
}
