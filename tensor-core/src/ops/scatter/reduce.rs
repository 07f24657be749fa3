//! `scatter_reduce`, and the gradients of its products and extremes.

use super::Scatter;
use crate::{
    autograd::{Arg, Sink},
    device::ScatterMode,
    dtype::{Class, DType, Scalar},
    dyn_tensor::DynTensor,
    error::Result,
};
use tenshape_macros::on_demand;

/// How [`scatter_reduce`](crate::IndexWrite::scatter_reduce) combines the elements that go to one place.
///
/// ```
/// use tenshape::{ScatterReduction, prelude::*};
///
/// let (groups, values) = (tensor![0, 0, 1], tensor![1.0, 2.0, 5.0]);
/// assert_eq!(zeros![2].scatter_reduce::<0>(&groups, &values, ScatterReduction::Mean, false), tensor![1.5, 5.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScatterReduction {
    /// The sum.
    Sum,
    /// The product.
    Prod,
    /// The mean, which for integers is rounded down.
    Mean,
    /// The largest. NaN wins, and a tie splits the gradient evenly.
    Amax,
    /// The smallest. NaN wins, and a tie splits the gradient evenly.
    Amin,
}

#[on_demand]
impl ScatterReduction {
    /// The write that it makes, and the element of `dtype` that leaves the result of that unchanged.
    fn mode_and_identity(self, dtype: DType) -> (ScatterMode, Scalar) {
        let infinities = [f64::NEG_INFINITY.into(), f64::INFINITY.into()];
        let [lowest, highest] = if dtype.is_floating_point() { infinities } else { dtype.finite_bounds() };
        match self {
            Self::Sum | Self::Mean => (ScatterMode::Add, 0.into()),
            Self::Prod => (ScatterMode::Multiply, 1.into()),
            Self::Amax => (ScatterMode::Max, lowest),
            Self::Amin => (ScatterMode::Min, highest),
        }
    }
}

#[on_demand]
impl DynTensor {
    /// As [`scatter`](Self::scatter), but it reduces all that goes to one place. The element that was there takes part
    /// if `include_self`. A place that nothing goes to keeps its element.
    pub fn scatter_reduce(
        &self,
        dim: isize,
        index: &Self,
        source: &Self,
        reduce: ScatterReduction,
        include_self: bool,
    ) -> Result<Self> {
        self.scattered("scatter_reduce", index, Arg::Borrowed(source), &|x, source| {
            x.reduce_at(dim, index, source, reduce, include_self)
        })
    }

    /// [`scatter_reduce`](Self::scatter_reduce) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn scatter_reduce_(
        &mut self,
        dim: isize,
        index: &Self,
        source: &Self,
        reduce: ScatterReduction,
        include_self: bool,
    ) -> Result<&mut Self> {
        self.scatter_in_place("scatter_reduce_", index, Arg::Borrowed(source), &|x, source| {
            x.reduce_at(dim, index, source, reduce, include_self)
        })
    }

    fn reduce_at(
        &mut self,
        dim: isize,
        index: &Self,
        source: &Arg<'_>,
        reduce: ScatterReduction,
        include_self: bool,
    ) -> Result<Self> {
        let (dtype, is_mean) = (self.dtype(), reduce == ScatterReduction::Mean);
        match reduce {
            ScatterReduction::Sum => {}
            ScatterReduction::Mean => Class::Numeric.check(dtype)?,
            _ => Class::Ordered.check(dtype)?,
        }
        let (write, identity) = reduce.mode_and_identity(dtype);
        let plan = self.plan_scatter(write, dim, index, source)?;
        if plan.index.numel() == 0 || (include_self && !is_mean) {
            return plan.run(self);
        }
        let counts = self.count_writes(plan.op.axis, &plan.index)?;
        let mut start = if include_self {
            self.alias()
        } else {
            counts.gt(0)?.where_cond(self.new_full(&[], identity)?, &*self)?
        };
        if !is_mean {
            return plan.run(&mut start);
        }
        let counts = if include_self { counts.add(1)? } else { counts.clamp_min(1)? };
        if !dtype.is_floating_point() {
            return plan.run(&mut start)?.into_dtype(DType::I64)?.div_floor(counts)?.into_dtype(dtype);
        }
        let sums = plan.op.onto(&mut start.into_dtype(dtype.compute())?, &plan.index, &plan.source.widened()?)?;
        (sums / counts.into_dtype(dtype.compute())?)?.into_dtype(dtype)
    }

    /// How often a scatter writes each element, as a tensor that broadcasts to this one. `index` must not be empty.
    fn count_writes(&self, axis: usize, index: &Self) -> Result<Self> {
        let (mut sizes, mut index) = (self.sizes(), index.alias());
        for (other, size) in sizes.iter_mut().enumerate() {
            if other != axis && index.stride()[other] == 0 && index.size()[other] == *size {
                (*size, index) = (1, index.narrow(other as isize, 0, 1)?);
            }
        }
        let ones = index.new_ones(&[])?.expand_to(index.sizes())?;
        Scatter::adding(axis).onto(&mut index.new_zeros(&sizes)?, &index, &ones)
    }
}

/// Gives an input its gradient, which was worked out in a wider dtype or with a dim that the input lacks.
#[on_demand]
fn pass_back(sink: &mut Sink<'_>, input: usize, gradient: &dyn Fn() -> Result<DynTensor>) -> Result<()> {
    if !sink.wants(input) {
        return Ok(());
    }
    sink.accumulate(input, gradient()?.into_dtype(sink.input_dtype(input))?.reshape_to(sink.input_sizes(input))?)
}

/// The elements that equal the result of their place share its gradient evenly.
#[on_demand]
pub(super) fn extreme_gradients(axis: usize, g: &DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
    let [index, target, source, result] = saved else { unreachable!("four tensors are saved") };
    let (g, result) = (g.widened()?.at_least_1d()?, result.detach().at_least_1d()?);
    let target_wins = result.eq(target)?.into_dtype(g.dtype())?;
    let source_wins = result.gather_unchecked(axis, index)?.eq(source)?.into_dtype(g.dtype())?;
    let share = g.div(Scatter::adding(axis).onto(&mut target_wins.alias(), index, &source_wins)?)?;
    pass_back(sink, 0, &|| share.mul(&target_wins))?;
    pass_back(sink, 2, &|| share.gather_unchecked(axis, index)? * &source_wins)
}

/// Each factor gets the product of the others in its place.
#[on_demand]
pub(super) fn product_gradients(axis: usize, g: &DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
    let [index, target, source] = saved else { unreachable!("three tensors are saved") };
    let (g, target, source) = (g.widened()?.at_least_1d()?, target.widened()?.at_least_1d()?, source.widened()?);
    let multiply = || Scatter::new(ScatterMode::Multiply, axis);
    pass_back(sink, 0, &|| multiply().onto(&mut g.alias(), index, &source))?;
    pass_back(sink, 2, &|| {
        let sum_of_others = |terms: DynTensor| {
            let sums = Scatter::adding(axis).onto(&mut g.new_zeros(g.size())?, index, &terms)?;
            sums.gather_unchecked(axis, index)? - terms
        };
        // A factor of 0 cannot be divided out, so the zeros are left out of the product, and counted.
        let is_zero = source.eq(0)?;
        let nonzero = is_zero.where_cond(1, &source)?;
        let products = multiply().onto(&mut g.mul(&target)?, index, &nonzero)?;
        let other_zeros = sum_of_others(is_zero.to_dtype(g.dtype())?)?;
        // A single other zero stays in the graph, for the second derivative.
        let other_zero = other_zeros.eq(1)?.where_cond(sum_of_others(is_zero.where_cond(&source, 0)?)?, 0)?;
        (products.gather_unchecked(axis, index)? / nonzero)? * other_zeros.eq(0)?.where_cond(1, other_zero)?
    })
}
