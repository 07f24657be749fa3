//! The lengths of vectors, and the distances between them. Both have the gradient 0 where they are 0, as in PyTorch.
//!
//! A result that fits the dtype is right even if the powers that it sums would overflow or underflow.

use super::{
    Arg,
    elementwise::{
        fusion::{self, Closing, Step},
        table,
    },
    reduce::reduction_forms,
};
use crate::{
    autograd::{Keep, Recording},
    device::{Device, Reduction},
    dtype::Class,
    dyn_tensor::{DynTensor, attempt},
    error::{Result, ensure},
    layout::{AxisSet, Sizes, broadcast_into},
    scalar::{Rescaling, with_lane},
};

/// With more rows than this on either side, PyTorch takes distances from a matrix product.
const MAX_ROWS_SUBTRACTED: usize = 25;

reduction_forms! {
    /// The Euclidean norm of all elements.
    norm, norm_dim, norm_keepdim => |x: &Self, axes, keepdim| x.norm_axes(axes, 2.0, keepdim);
}

impl DynTensor {
    /// `sum(abs(x)^p)^(1 / p)` over several dims. A `p` of 0 counts the elements that are not 0, and an infinite one
    /// picks the largest magnitude, or if it is negative, the smallest.
    pub fn norm_dims(&self, dims: &[isize], p: f64, keepdim: bool) -> Result<Self> {
        attempt("norm_dims", &[self], || self.norm_axes(AxisSet::parse(dims, self.ndim())?, p, keepdim))
    }

    /// The Euclidean distance from each row of `[.., rows, width]` to each of `[.., others, width]`, as
    /// `[.., rows, others]`. Leading dims broadcast.
    ///
    /// Above 25 rows it uses a matrix product, as PyTorch does, so distances far below the rows' norms lose digits.
    pub fn cdist(&self, other: &Self) -> Result<Self> {
        attempt("cdist", &[self, other], || {
            Class::Float.check(self.dtype())?;
            self.check_compatible(other)?;
            ensure!(self.ndim() >= 2 && other.ndim() >= 2, Shape, "each operand needs at least 2 dims");
            let [(batch, &[rows, width]), (other_batch, &[others, other_width])] =
                [self, other].map(|x| x.size().split_last_chunk().expect("two dims"));
            ensure!(width == other_width, Shape, "rows of {width} and of {other_width} elements have no distance");
            let mut batch = Sizes::from_iter(batch.iter().copied());
            ensure!(broadcast_into(&mut batch, other_batch).is_ok(), Shape, "the leading dims do not broadcast");

            let (x, y) = (self.widened()?, other.widened()?);
            let distances = if rows.max(others) <= MAX_ROWS_SUBTRACTED {
                let differences = (x.unsqueeze(-2)? - y.unsqueeze(-3)?)?;
                differences.p_norm(AxisSet::from_iter([differences.ndim() - 1]), 2.0, false)?
            } else {
                x.distances_by_product(&y)?
            };
            Ok(distances.into_dtype(self.dtype())?.named("CdistBackward0"))
        })
    }

    fn norm_axes(&self, axes: AxisSet, p: f64, keepdim: bool) -> Result<Self> {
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
            _ => x.p_norm(axes, p, keepdim)?,
        };
        Ok(norm.into_dtype(self.dtype())?.named("LinalgVectorNormBackward0"))
    }

    /// For a finite `p` above 1 or below 0. The gradient comes from the result, and so needs no scaling of its own.
    fn p_norm(&self, axes: AxisSet, p: f64, keepdim: bool) -> Result<Self> {
        let x = self.detach();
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
            norm.reshape_to(axes.reduce(self.size(), keepdim))?
        };
        Ok(self.derive(
            "LinalgVectorNormBackward0",
            norm.array,
            &[Keep::Tensor(self), Keep::Result],
            move |g, saved| {
                let (x, norm) = (&saved[0], saved[1].restore(axes, saved[0].size())?);
                let is_zero = norm.eq(0)?;
                let ratios = x.div(norm.masked_fill(&is_zero, 1)?)?;
                let slopes = if p == 2.0 { ratios } else { (power(ratios.abs()?, p - 1.0)? * x.sign()?)? };
                let g = g.restore(axes, x.size())?.masked_fill(&is_zero, 0)?;
                if p > 0.0 { slopes * g } else { slopes.mul_or_zero(g) }
            },
        ))
    }

    /// For `f32`s or `f64`s that are not tracked: the elements times a unit that keeps the sums of their squares over
    /// `axes` in range, those sums, and the unit of each sum.
    ///
    /// The units are `None` if all are known to be 1. On a GPU they never are, since knowing would mean waiting.
    pub(super) fn rescaled_squares(&self, axes: AxisSet, keepdim: bool) -> Result<(Self, Self, Option<Self>)> {
        let (squares, rescaling) = (self.square()?.sum_axes(axes, keepdim)?, Rescaling::of(self.dtype()));
        if self.device() == Device::Cpu {
            let sums = squares.array.readable()?;
            if with_lane!(self.dtype(), float T => are_precise(sums.as_slice::<T>(), rescaling)) {
                return Ok((self.alias(), squares, None));
            }
        }
        let [limit, boost] = [rescaling.limit, rescaling.boost].map(|number| Arg::Number(number.into()));
        let unit = table::RescalingFactor.apply(&mut [Arg::Borrowed(&squares), limit, boost])?;
        let scaled = self.mul(unit.restore(axes, self.size())?)?;
        let squares = scaled.square()?.sum_axes(axes, keepdim)?;
        Ok((scaled, squares, Some(unit)))
    }

    /// As [`cdist`](Self::cdist), from `|x - y|² = |x|² - 2 x·y + |y|²`.
    fn distances_by_product(&self, other: &Self) -> Result<Self> {
        let rows_of = |x: &Self| x.detach().rescaled_squares(AxisSet::from_iter([x.ndim() - 1]), true);
        let ((x, x_squares, x_unit), (y, y_squares, y_unit)) = (rows_of(self)?, rows_of(other)?);
        let (products, y_squares) = (x.mul(-2)?.matmul(&y.transpose(-2, -1)?)?, y_squares.transpose(-2, -1)?);
        let mut distances = if x_unit.is_none() && y_unit.is_none() {
            let mut squares = ((products + x_squares)? + y_squares)?;
            squares.clamp_min_(0)?.sqrt_()?;
            squares
        } else {
            let [x_unit, y_unit] = [x_unit, y_unit].map(|unit| unit.map_or_else(|| self.new_ones(&[1, 1]), Ok));
            rescaled_distances([&products, &x_squares, &y_squares, &x_unit?, &y_unit?.transpose(-2, -1)?])?
        };
        if let Some(mut recording) = Recording::start([Some(self), Some(other)].into_iter()) {
            [self, other].into_iter().for_each(|operand| recording.save(operand));
            recording.save_output(0, &distances);
            recording.finish("CdistBackward0", &mut distances, |g, saved, sink| {
                let [x, y, distances] = saved else { unreachable!("three were saved") };
                let is_zero = distances.eq(0)?;
                let weights = (g.masked_fill(&is_zero, 0)? / distances.masked_fill(&is_zero, 1)?)?;
                let pull = |weights: &Self, x: &Self, y: &Self| x.mul(weights.sum_keepdim(-1)?)? - weights.matmul(y)?;
                sink.give_with(0, || pull(&weights, x, y))?;
                sink.give_with(1, || pull(&weights.transpose(-2, -1)?, y, x))
            });
        }
        Ok(distances)
    }
}

fn are_precise<T: Copy + Into<f64>>(sums: &[T], rescaling: Rescaling) -> bool {
    sums.iter().all(|&sum| rescaling.is_precise(sum.into()))
}

/// Distances from `-2 x·y`, `|x|²` and `|y|²` of rows that each have a unit of their own, and from the units of `x` and
/// `y`. Each pair of rows is brought to the smaller of its units. It is one kernel, since a GPU always comes this way.
fn rescaled_distances(operands: [&DynTensor; 5]) -> Result<DynTensor> {
    let [products, x_squares, y_squares, x_unit, y_unit, zero, unit, x_ratio, y_ratio] = std::array::from_fn(|i| i);
    let steps = [
        Step::Apply(&table::Minimum, &[x_unit, y_unit]),
        Step::Apply(&table::Div, &[unit, x_unit]),
        Step::Apply(&table::Div, &[unit, y_unit]),
        // The square of a ratio could underflow, so each is applied twice.
        Step::Apply(&table::Mul, &[x_squares, x_ratio]), // 9
        Step::Apply(&table::AddScaled, &[9, products, y_ratio]),
        Step::Apply(&table::Mul, &[10, x_ratio]),
        Step::Apply(&table::Mul, &[y_squares, y_ratio]), // 12
        Step::Apply(&table::AddScaled, &[11, 12, y_ratio]),
        Step::Apply(&table::ClampMin, &[13, zero]),
        Step::Apply(&table::Sqrt, &[14]),
        Step::Apply(&table::Div, &[15, unit]),
    ];
    let args = Vec::from_iter(operands.map(Arg::Borrowed).into_iter().chain([Arg::Number(0.into())]));
    fusion::evaluate(&args, &steps, args.len() + steps.len() - 1, Closing::Keep)
}

/// `pow`, with the gradient 0 at 0.
fn power(base: DynTensor, exponent: f64) -> Result<DynTensor> {
    let is_zero = base.eq(0)?;
    base.masked_fill(&is_zero, 1)?.pow(exponent)?.masked_fill(&is_zero, 0_f64.powf(exponent))
}
