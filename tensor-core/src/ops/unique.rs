//! The distinct elements or slices of a tensor. As in PyTorch, each NaN is distinct.

use super::masks::Nonzero;
use super::scatter::Scatter;
use crate::{
    autograd::Op,
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{Sizes, around, axis},
};
use tenshape_macros::on_demand;

/// The four forms of `unique` or of `unique_consecutive`.
macro_rules! unique_forms {
    ($($(#[$doc:meta])* $all:ident, $dim:ident, $all_counted:ident, $dim_counted:ident: sorts = $sorts:literal;)*) => {
        #[on_demand]
        impl DynTensor {$(
            $(#[$doc])*
            pub fn $all(&self) -> Result<Self> {
                in_op(stringify!($all), &[self], || Groups::of(&self.flatten(0, -1)?, 0, $sorts)?.values())
            }

            #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") of the slices along `dim`, which compare as words do in a dictionary.")]
            pub fn $dim(&self, dim: isize) -> Result<Self> {
                in_op(stringify!($all), &[self], || Groups::of(self, dim, $sorts)?.values())
            }

            #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), "), the position in that of each element, and how many elements each of its values stands for.")]
            pub fn $all_counted(&self) -> Result<(Self, Self, Self)> {
                in_op(stringify!($all), &[self], || Groups::of(&self.flatten(0, -1)?, 0, $sorts)?.with_counts(Some(self.sizes())))
            }

            #[doc = concat!("[`", stringify!($dim), "`](Self::", stringify!($dim), "), the position in that of each slice, and how many slices each of its own stands for.")]
            pub fn $dim_counted(&self, dim: isize) -> Result<(Self, Self, Self)> {
                in_op(stringify!($all), &[self], || Groups::of(self, dim, $sorts)?.with_counts(None))
            }
        )*}
    };
}

unique_forms! {
    /// The distinct elements, in ascending order.
    unique, unique_dim, unique_with_counts, unique_with_counts_dim: sorts = true;
    /// The elements in row-major order, without those that equal the one before.
    unique_consecutive, unique_consecutive_dim, unique_consecutive_with_counts, unique_consecutive_with_counts_dim:
        sorts = false;
}

/// The slices of `x` along `axis`, arranged so that equal ones are neighbours.
struct Groups<'a> {
    x: &'a DynTensor,
    axis: usize,
    /// The arrangement, unless the slices stay where they are.
    order: Option<DynTensor>,
    /// For each place in the arrangement, whether it starts a group.
    is_start: DynTensor,
    /// The places that do.
    starts: DynTensor,
}

#[on_demand]
impl<'a> Groups<'a> {
    fn of(x: &'a DynTensor, dim: isize, sorts: bool) -> Result<Self> {
        Class::Ordered.check(x.dtype())?;
        let axis = axis(dim, x.ndim())?;
        let lines = around(x.size(), axis);
        let (count, elements) = (lines[1], lines[0] * lines[2]);
        ensure!(elements > 0, Shape, "the slices along dim {dim} are empty");
        // Each column is a slice.
        let columns = x.detach().reshape_to(lines)?.transpose(1, 2)?.reshape_to(Sizes::from_iter([elements, count]))?;
        let (order, is_start) = if sorts {
            let (sorted, order) = dictionary_keys(columns)?.sort(1, false)?;
            (Some(order.select(0, 0)?), starts_of_runs(&sorted)?.select(0, 0)?)
        } else {
            (None, starts_of_runs(&columns)?.any_dim(0)?)
        };
        let starts = Nonzero.apply([&is_start])?;
        Ok(Self { x, axis, order, is_start, starts })
    }

    fn values(&self) -> Result<DynTensor> {
        match &self.order {
            Some(order) => self.x.select_unchecked(self.axis, &order.gather_unchecked(0, &self.starts)?),
            None => self.x.select_unchecked(self.axis, &self.starts),
        }
    }

    /// The values, the group of each slice in the shape `sizes` or as a vector, and the size of each group.
    fn with_counts(&self, sizes: Option<Sizes>) -> Result<(DynTensor, DynTensor, DynTensor)> {
        let groups = (number_groups(&self.is_start, self.order.as_ref())? - 1)?;
        let ends = self.starts.constant_pad_nd(&[0, 1], self.is_start.numel())?.narrow(0, 1, self.starts.numel())?;
        Ok((self.values()?, groups.reshape_to(sizes.unwrap_or(groups.sizes()))?, ends.sub(&self.starts)?))
    }
}

/// For each element of a matrix, whether it is the first of its row or differs from the one before.
#[on_demand]
fn starts_of_runs(x: &DynTensor) -> Result<DynTensor> {
    let Some(pairs) = x.size()[1].checked_sub(1) else { return x.to_dtype(DType::Bool) };
    x.narrow(1, 1, pairs)?.ne(x.narrow(1, 0, pairs)?)?.constant_pad_nd(&[1, 0], true)
}

/// The number, from 1, of each element's group along the last dim. `is_start` is arranged in `order`.
#[on_demand]
fn number_groups(is_start: &DynTensor, order: Option<&DynTensor>) -> Result<DynTensor> {
    let numbers = is_start.cumsum(-1)?;
    let Some(order) = order else { return Ok(numbers) };
    Scatter::adding(order.ndim() - 1).onto(&mut numbers.new_zeros(numbers.size())?, order, &numbers)
}

/// One row of keys that order and group the columns of a matrix as a dictionary would. Each round ranks every row, and
/// merges the rows in pairs, so the work in all is twice that of sorting the rows.
#[on_demand]
fn dictionary_keys(mut rows: DynTensor) -> Result<DynTensor> {
    let count = rows.size()[1];
    while rows.size()[0] > 1 {
        ensure!(count as u64 >> 31 == 0, Shape, "cannot sort {count} slices: the limit is 2^31");
        let (sorted, order) = rows.sort(1, false)?;
        let ranks = number_groups(&starts_of_runs(&sorted)?, Some(&order))?;
        let pairs = Sizes::from_iter([rows.size()[0].div_ceil(2), 2, count]);
        let pairs = ranks.constant_pad_nd(&[0, 0, 0, rows.size()[0] as isize % 2], 0)?.reshape_to(pairs)?;
        rows = pairs.select(1, 1)?.add_scaled(pairs.select(1, 0)?, count + 1)?;
    }
    Ok(rows)
}
