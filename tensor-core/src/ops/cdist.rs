//! The distances between rows. The gradient is 0 where a distance is 0, as in PyTorch.

use super::{
    elementwise::{
        fusion::{self, FinalReduction, Step},
        table,
    },
    minkowski::Minkowski,
    norms::PNorm,
};
use crate::{
    autograd::{Arg, Op, Saver, Sink, expect_tensors},
    device::Array,
    dtype::Class,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{AxisSet, Sizes, broadcast_into},
};
use tenshape_macros::on_demand;

/// With more rows than this on either side, PyTorch takes distances from a matrix product.
const MAX_ROWS_SUBTRACTED: usize = 25;

#[on_demand]
impl DynTensor {
    /// The Euclidean distance from each row of `[.., rows, width]` to each of `[.., others, width]`, as
    /// `[.., rows, others]`. Leading dims broadcast.
    ///
    /// Above 25 rows it uses a matrix product, as PyTorch does, so distances far below the rows' norms lose digits.
    pub fn cdist(&self, other: &Self) -> Result<Self> {
        self.cdist_using(other, 2.0)
    }

    /// As [`cdist`](Self::cdist), in the `p`-norm. A `p` of 0 counts the elements that differ, and an infinite one picks
    /// the largest difference.
    pub fn cdist_using(&self, other: &Self, p: f64) -> Result<Self> {
        in_op("cdist", &[self, other], || {
            ensure!(p >= 0.0, Value, "`p` must be at least 0, not {p}");
            Class::Float.check(self.dtype())?;
            self.check_compatible(other)?;
            ensure!(self.ndim() >= 2 && other.ndim() >= 2, Shape, "each operand needs at least 2 dims");
            let [(batch, &[rows, width]), (other_batch, &[others, other_width])] =
                [self, other].map(|x| x.size().split_last_chunk().expect("two dims"));
            ensure!(width == other_width, Shape, "rows of {width} and of {other_width} elements have no distance");
            let mut batch = Sizes::from_iter(batch.iter().copied());
            ensure!(broadcast_into(&mut batch, other_batch).is_ok(), Shape, "the leading dims do not broadcast");

            let (x, y) = (self.widened()?, other.widened()?);
            let distances = if p != 2.0 && width > 0 {
                Minkowski::new(p, batch.iter().product::<usize>().saturating_mul(others * width), x.device())
                    .apply([&x, &y])?
            } else if rows.max(others) <= MAX_ROWS_SUBTRACTED {
                let differences = (x.unsqueeze(-2)? - y.unsqueeze(-3)?)?;
                PNorm { axes: AxisSet::from_iter([differences.ndim() - 1]), p: 2.0, keepdim: false }
                    .apply([&differences])?
            } else {
                CdistViaMatmul.apply([&x, &y])?
            };
            Ok(distances.into_dtype(self.dtype())?.with_grad_fn("CdistBackward0"))
        })
    }
}

/// Distances from `|x - y|² = |x|² - 2 x·y + |y|²`.
struct CdistViaMatmul;

#[on_demand]
impl Op for CdistViaMatmul {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "CdistBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [left, right] = expect_tensors(inputs);
        let rows_of = |x: &DynTensor| x.rescaled_squares(AxisSet::from_iter([x.ndim() - 1]), true);
        let ((x, x_squares, x_unit), (y, y_squares, y_unit)) = (rows_of(left)?, rows_of(right)?);
        let (products, y_squares) = (x.mul(-2)?.matmul(&y.transpose(-2, -1)?)?, y_squares.transpose(-2, -1)?);
        let distances = if x_unit.is_none() && y_unit.is_none() {
            let mut squares = ((products + x_squares)? + y_squares)?;
            squares.clamp_min_(0)?.sqrt_()?;
            squares
        } else {
            let [x_unit, y_unit] = [x_unit, y_unit].map(|unit| unit.map_or_else(|| left.new_ones(&[1, 1]), Ok));
            rescaled_distances([&products, &x_squares, &y_squares, &x_unit?, &y_unit?.transpose(-2, -1)?])?
        };
        Ok(distances.array)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
        saver.save_input(1);
        saver.save_results();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let [x, y, distances] = saved else { unreachable!("three were saved") };
        let is_zero = distances.eq(0)?;
        let weights = (g.masked_fill(&is_zero, 0)? / distances.masked_fill(&is_zero, 1)?)?;
        let grad_of =
            |weights: &DynTensor, x: &DynTensor, y: &DynTensor| x.mul(weights.sum_keepdim(-1)?)? - weights.matmul(y)?;
        sink.accumulate_with(0, || grad_of(&weights, x, y))?;
        sink.accumulate_with(1, || grad_of(&weights.transpose(-2, -1)?, y, x))
    }
}

/// Distances from `-2 x·y`, `|x|²` and `|y|²` of rows that each have a unit of their own, and from the units of `x` and
/// `y`. Each pair of rows is brought to the smaller of its units. It is one kernel, since a GPU always comes this way.
#[on_demand]
fn rescaled_distances(operands: [&DynTensor; 5]) -> Result<DynTensor> {
    // Values are numbered: first the arguments, and then the steps.
    let [products, x_squares, y_squares, x_unit, y_unit, zero] = std::array::from_fn(|i| i);
    let [unit, x_ratio, y_ratio, x_once, with_products, x_twice, y_once, squares, clamped, root] =
        std::array::from_fn(|i| zero + 1 + i);
    let steps = [
        Step::Apply(&table::Minimum, &[x_unit, y_unit]),
        Step::Apply(&table::Div, &[unit, x_unit]),
        Step::Apply(&table::Div, &[unit, y_unit]),
        // The square of a ratio could underflow, so each is applied twice.
        Step::Apply(&table::Mul, &[x_squares, x_ratio]),
        Step::Apply(&table::AddScaled, &[x_once, products, y_ratio]),
        Step::Apply(&table::Mul, &[with_products, x_ratio]),
        Step::Apply(&table::Mul, &[y_squares, y_ratio]),
        Step::Apply(&table::AddScaled, &[x_twice, y_once, y_ratio]),
        Step::Apply(&table::ClampMin, &[squares, zero]),
        Step::Apply(&table::Sqrt, &[clamped]),
        Step::Apply(&table::Div, &[root, unit]),
    ];
    let args = Vec::from_iter(operands.map(Arg::Borrowed).into_iter().chain([Arg::Number(0.into())]));
    fusion::evaluate(&args, &steps, args.len() + steps.len() - 1, FinalReduction::None)
}
