//! einops' `rearrange`: split dims, reorder them, and merge them again.

use super::pattern::rearrange::{Item, Rearrangement};
use crate::{
    dyn_tensor::{DynTensor, in_view_op},
    error::{Result, ensure, error},
    layout::{MAX_RANK, checked_sizes},
};
use smallvec::SmallVec;
use tenshape_macros::on_demand;

/// One side of a pattern: the [names](Item::names) of each item.
type Side<'a> = &'a [&'a [&'a str]];
/// A list with an entry for each axis of a pattern, which seldom has more than a tensor can.
type PerAxis<T> = SmallVec<[T; MAX_RANK]>;

const ELLIPSIS: &str = "...";
const ELLIPSIS_IN_GROUP: &str = "(...)";

#[on_demand]
impl DynTensor {
    /// Splits, reorders and merges dims as `pattern` says, in the notation of `rearrange!`. `sizes` gives those
    /// that the tensor's shape does not settle.
    ///
    /// ```
    /// use tenshape::prelude::*;
    ///
    /// let x = zeros![2, 5, 12].into_dyn();
    /// assert_eq!(x.rearrange("b s (h d) -> b h s d", &[("h", 3)])?.size(), [2, 3, 5, 4]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    #[track_caller]
    pub fn rearrange(&self, pattern: &str, sizes: &[(&str, usize)]) -> Result<Self> {
        in_view_op("rearrange", self, || {
            let names: Vec<&str> = sizes.iter().map(|&(name, _)| name).collect();
            let parsed =
                Rearrangement::parse(pattern, &names).map_err(|mistake| error!(Value, "in {pattern:?}, {mistake}"))?;
            let [from, to] = [&parsed.from, &parsed.to].map(|side| Vec::from_iter(side.iter().map(Item::names)));
            let [from, to] = [&from, &to].map(|side| Vec::from_iter(side.iter().map(Vec::as_slice)));
            self.rearrange_sides(&from, &to, sizes)
        })
    }

    /// [`rearrange`](Self::rearrange), by a pattern that the macro has parsed.
    #[track_caller]
    pub(crate) fn rearrange_parsed(&self, from: Side<'_>, to: Side<'_>, sizes: &[(&str, usize)]) -> Result<Self> {
        in_view_op("rearrange", self, || self.rearrange_sides(from, to, sizes))
    }

    fn rearrange_sides(&self, from: Side<'_>, to: Side<'_>, given: &[(&str, usize)]) -> Result<Self> {
        let (names, sizes) = self.factors(from, given)?;
        let (mut order, mut merged) = (PerAxis::new(), PerAxis::new());
        for &item in to {
            let start = order.len();
            for &axis in item {
                let axis = if axis == ELLIPSIS_IN_GROUP { ELLIPSIS } else { axis };
                (0..names.len()).filter(|&factor| names[factor] == axis).for_each(|factor| order.push(factor));
            }
            let sizes = order[start..].iter().map(|&factor| sizes[factor]);
            if item == [ELLIPSIS] { merged.extend(sizes) } else { merged.push(sizes.fold(1, usize::saturating_mul)) }
        }
        let merged = checked_sizes(&merged)?;
        let moves_nothing = self.numel() == 0 || order.iter().filter(|&&factor| sizes[factor] != 1).is_sorted();
        if moves_nothing { self.reshape_to(merged) } else { self.reorder(&sizes, &order)?.reshape_to(merged) }
    }

    /// The name and the size of each axis of the pattern's left side. `...` appears once for each of its dims.
    fn factors<'a>(&self, items: Side<'a>, given: &[(&str, usize)]) -> Result<(PerAxis<&'a str>, PerAxis<usize>)> {
        let named = items.iter().filter(|&&item| item != [ELLIPSIS]).count();
        let fits = if named < items.len() { named <= self.ndim() } else { named == self.ndim() };
        ensure!(fits, Shape, "the pattern names {named} dims, but the tensor has {}", self.ndim());
        let given = |axis: &&str| given.iter().find(|(name, _)| name == axis).map(|&(_, size)| size);

        let (mut names, mut sizes) = (PerAxis::new(), PerAxis::new());
        let mut dims = self.size().iter().copied().enumerate();
        for &axes in items {
            if axes == [ELLIPSIS] {
                sizes.extend(dims.by_ref().take(self.ndim() - named).map(|(_, size)| size));
                names.resize(sizes.len(), ELLIPSIS);
                continue;
            }
            let (dim, size) = dims.next().expect("the ranks agree");
            let known = axes.iter().filter_map(given).fold(1, usize::saturating_mul);
            let group = || axes.join(" ");
            if axes.iter().all(|axis| given(axis).is_some()) {
                ensure!(known == size, Shape, "({}) is {known}, but dim {dim} has size {size}", group());
            } else {
                ensure!(
                    known != 0 && size % known == 0,
                    Shape,
                    "dim {dim}, of size {size}, does not split into ({}) with a factor of {known}",
                    group()
                );
            }
            for axis in axes {
                names.push(*axis);
                sizes.push(given(axis).unwrap_or_else(|| size / known));
            }
        }
        Ok((names, sizes))
    }

    /// Reads the elements as having `sizes`, of any rank, and permutes those by `order`. The result's sizes are
    /// left to the caller.
    fn reorder(&self, sizes: &[usize], order: &[usize]) -> Result<Self> {
        let mut layout: PerAxis<usize> = (0..sizes.len()).filter(|&factor| sizes[factor] != 1).collect();
        let order = order.iter().filter(|&&factor| sizes[factor] != 1);
        if layout.len() <= MAX_RANK {
            let split = self.reshape_to(layout.iter().map(|&factor| sizes[factor]).collect())?;
            return split
                .permute_axes(order.filter_map(|factor| layout.iter().position(|other| other == factor)).collect());
        }
        // Too many to view at once, so each in turn moves to the back.
        let mut x = self.alias();
        for &factor in order {
            let position = layout.iter().position(|&other| other == factor).expect("each factor is in the layout");
            let outer: usize = layout[..position].iter().map(|&other| sizes[other]).product();
            x = x.reshape(&[outer as isize, sizes[factor] as isize, -1])?.transpose(1, 2)?;
            layout[position..].rotate_left(1);
        }
        Ok(x)
    }
}
