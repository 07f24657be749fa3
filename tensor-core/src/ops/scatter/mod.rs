//! Writes at the positions that a tensor of indices gives.

mod op;
mod reduce;
mod slices;

pub(super) use op::Scatter;
pub use reduce::ScatterReduction;

use super::{
    DynOperand,
    operand::{name_op, profile_op},
};
use crate::{autograd::Arg, device::ScatterMode, dyn_tensor::DynTensor, error::Result, layout::scalar_axis};
use tenshape_macros::on_demand;

/// A [`Scatter`] with its checked operands: an index that is in range, and a source of the same sizes. Both have at
/// least one dim.
struct Plan {
    op: Scatter,
    index: DynTensor,
    source: DynTensor,
}

#[on_demand(unoptimized)]
impl Plan {
    fn run(&self, target: &mut DynTensor) -> Result<DynTensor> {
        self.op.clone().onto(target, &self.index, &self.source)
    }
}

/// Checks an op's operands and returns its result, given the target, whose memory it may take over, and the source.
type Write<'a> = &'a dyn Fn(&mut DynTensor, &Arg<'_>) -> Result<DynTensor>;

#[on_demand(unoptimized)]
impl DynTensor {
    /// The reverse of [`gather`](Self::gather): for dim 0, `out[index[i][j]][j] = source[i][j]`. Of several
    /// writes to one place, the last stays.
    pub fn scatter(&self, dim: isize, index: &Self, mut source: impl DynOperand) -> Result<Self> {
        self.scattered("scatter", index, source.arg(), &|x, source| {
            x.plan_scatter(ScatterMode::Replace, dim, index, source)?.run(x)
        })
    }

    /// [`scatter`](Self::scatter) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn scatter_(&mut self, dim: isize, index: &Self, mut source: impl DynOperand) -> Result<&mut Self> {
        self.scatter_in_place("scatter_", index, source.arg(), &|x, source| {
            x.plan_scatter(ScatterMode::Replace, dim, index, source)?.run(x)
        })
    }

    /// As [`scatter`](Self::scatter), but it adds, so every write to one place counts.
    pub fn scatter_add(&self, dim: isize, index: &Self, source: &Self) -> Result<Self> {
        self.scattered("scatter_add", index, Arg::Borrowed(source), &|x, source| {
            x.plan_scatter(ScatterMode::Add, dim, index, source)?.run(x)
        })
    }

    /// [`scatter_add`](Self::scatter_add) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn scatter_add_(&mut self, dim: isize, index: &Self, source: &Self) -> Result<&mut Self> {
        self.scatter_in_place("scatter_add_", index, Arg::Borrowed(source), &|x, source| {
            x.plan_scatter(ScatterMode::Add, dim, index, source)?.run(x)
        })
    }

    pub(super) fn scattered(
        &self,
        name: &'static str,
        index: &Self,
        source: Arg<'_>,
        write: Write<'_>,
    ) -> Result<Self> {
        let _profiled = profile_op(name, &[Arg::Borrowed(self), Arg::Borrowed(index)]);
        let result = write(&mut self.snapshot(), &source);
        result.map_err(|error| name_op(error, name, &[Arg::Borrowed(self), Arg::Borrowed(index), source]))
    }

    #[track_caller]
    pub(super) fn scatter_in_place(
        &mut self,
        name: &'static str,
        index: &Self,
        source: Arg<'_>,
        write: Write<'_>,
    ) -> Result<&mut Self> {
        let _profiled = profile_op(name, &[Arg::Borrowed(self), Arg::Borrowed(index)]);
        let written = source.tensor().map_or(0, Self::numel).max(index.numel());
        self.in_part(written, |x| {
            let result = x.check_writable().and_then(|()| write(x, &source));
            let result =
                result.map_err(|error| name_op(error, name, &[Arg::Borrowed(x), Arg::Borrowed(index), source]))?;
            x.become_result(result);
            Ok(())
        })
    }

    fn plan_scatter(&self, write: ScatterMode, dim: isize, index: &Self, source: &Arg<'_>) -> Result<Plan> {
        let axis = scalar_axis(dim, self.ndim())?;
        self.check_index_shape(index, Some(axis), "tensor")?;
        source.tensor().map_or(Ok(()), |source| source.check_index_shape(index, None, "source"))?;
        let index = self.checked_index(axis, index)?.at_least_1d()?;
        let values = source.to_tensor_like(self)?;
        let source = if source.number().is_some() {
            values.expand_to(index.sizes())?
        } else if index.numel() == 0 {
            values.flatten(0, -1)?.narrow(0, 0, 0)?.reshape_to(index.sizes())?
        } else {
            let corner = |part: Self, (dim, &size)| {
                if part.size()[dim as usize] == size { Ok(part) } else { part.narrow(dim, 0, size) }
            };
            (0..).zip(index.size()).try_fold(values.at_least_1d()?, corner)?
        };
        Ok(Plan { op: Scatter::new(write, axis), index, source })
    }
}
