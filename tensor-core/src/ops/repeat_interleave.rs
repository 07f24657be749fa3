//! Repeating each slice in its own place.

use super::{DynOperand, histogram::ones_for, scatter::Scatter};
use crate::{
    autograd::Arg,
    dtype::{Class, DType, Scalar},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    layout::{Sizes, around, axis, checked_sizes},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Repeats each slice along `dim` right after itself: `[1, 2]` twice is `[1, 1, 2, 2]`. `repeats` is one count for all
    /// the slices, or a vector of integers with a count for each.
    pub fn repeat_interleave(&self, mut repeats: impl DynOperand, dim: isize) -> Result<Self> {
        self.interleaved(&repeats.arg(), dim)
    }

    fn interleaved(&self, repeats: &Arg<'_>, dim: isize) -> Result<Self> {
        in_op("repeat_interleave", &Vec::from_iter([self].into_iter().chain(repeats.tensor())), || {
            let axis = axis(dim, self.ndim())?;
            match (repeats.tensor(), repeats.number()) {
                (Some(counts), _) => self.repeat_by_counts(counts, axis),
                (_, Some(Scalar::Int(count @ 0..))) => {
                    self.repeat_each(usize::try_from(count).unwrap_or(usize::MAX), axis)
                }
                (_, count) => bail!(Value, "cannot repeat {} times", count.expect("not a tensor")),
            }
        })
    }

    pub(super) fn repeat_each(&self, count: usize, axis: usize) -> Result<Self> {
        let (mut sizes, lines) = (self.sizes(), around(self.size(), axis));
        sizes[axis] = sizes[axis].saturating_mul(count);
        let (sizes, repeated) = (checked_sizes(&sizes)?, checked_sizes(&[lines[0] * lines[1], count, lines[2]])?);
        let slices = self.snapshot().reshape_to(Sizes::from_iter([repeated[0], 1, repeated[2]]))?;
        slices.expand_to(repeated)?.reshape_to(sizes)
    }

    fn repeat_by_counts(&self, counts: &Self, axis: usize) -> Result<Self> {
        Class::Integer.check(counts.dtype())?;
        self.check_same_device(counts)?;
        let length = self.size()[axis];
        let fits = counts.ndim() <= 1 && [1, length].contains(&counts.numel());
        ensure!(fits, Shape, "needs one count, or a vector with one for each of the {length} slices");
        if length == 0 {
            return self.repeat_each(0, axis);
        }
        let counts = counts.to_dtype(DType::I64)?.expand_to(Sizes::from_iter([length]))?;
        let ends = counts.cumsum(0)?;
        // One read, since on a GPU each waits for the work before it. A sum that overflows turns negative first.
        let found = Self::stack(&[counts.min()?, ends.min()?, ends.max()?], 0)?.to_vec::<i64>()?;
        ensure!(found[0] >= 0, Value, "cannot repeat {} times", found[0]);
        let (true, Ok(total)) = (found[1] >= 0, usize::try_from(found[2])) else {
            bail!(Shape, "the sum of the counts overflows")
        };
        // The slice of each place is the number of slices that end at or before it.
        let endings = Scatter::adding(0).onto(&mut ends.new_zeros(&[total + 1])?, &ends, &ones_for(&ends)?)?;
        self.select_unchecked(axis, &endings.narrow(0, 0, total)?.cumsum(0)?)
    }
}
