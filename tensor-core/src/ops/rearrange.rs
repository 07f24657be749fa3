//! einops' `rearrange`: split dims, reorder them, and merge them again.

use super::pattern::{
    rearrange::{Item, Rearrangement},
    token::Axis,
};
use crate::{
    dyn_tensor::{DynTensor, in_view_op},
    error::{Result, ensure, error},
    layout::{MAX_RANK, checked_sizes},
};
use tenshape_macros::on_demand;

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
            let factors = self.factors(&parsed.from, sizes)?;

            let mut order = Vec::new();
            let mut merged = Vec::new();
            for item in &parsed.to {
                let start = order.len();
                for axis in item.axes() {
                    order.extend((0..factors.len()).filter(|&factor| factors[factor].0 == axis));
                }
                let sizes = order[start..].iter().map(|&factor| factors[factor].1);
                match item {
                    Item::Ellipsis => merged.extend(sizes),
                    Item::Group(_) => merged.push(sizes.fold(1, usize::saturating_mul)),
                }
            }
            let merged = checked_sizes(&merged)?;
            let sizes: Vec<usize> = factors.iter().map(|&(_, size)| size).collect();
            if self.numel() == 0 { self.reshape_to(merged) } else { self.reorder(&sizes, &order)?.reshape_to(merged) }
        })
    }

    /// Each axis of the pattern's left side with its size. `...` appears once for each of its dims.
    fn factors<'a>(&self, items: &'a [Item], given: &[(&str, usize)]) -> Result<Vec<(&'a Axis, usize)>> {
        let named = items.iter().filter(|item| **item != Item::Ellipsis).count();
        let fits = if named < items.len() { named <= self.ndim() } else { named == self.ndim() };
        ensure!(fits, Shape, "the pattern names {named} dims, but the tensor has {}", self.ndim());
        let given = |axis: &Axis| given.iter().find(|(name, _)| *name == axis.to_string()).map(|&(_, size)| size);

        let mut factors = Vec::new();
        let mut dims = self.size().iter().copied().enumerate();
        for item in items {
            let Item::Group(axes) = item else {
                factors.extend(dims.by_ref().take(self.ndim() - named).map(|(_, size)| (&Axis::Ellipsis, size)));
                continue;
            };
            let (dim, size) = dims.next().expect("the ranks agree");
            let known = axes.iter().filter_map(given).fold(1, usize::saturating_mul);
            let group = || axes.iter().map(Axis::to_string).collect::<Vec<_>>().join(" ");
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
            factors.extend(axes.iter().map(|axis| (axis, given(axis).unwrap_or_else(|| size / known))));
        }
        Ok(factors)
    }

    /// Reads the elements as having `sizes`, of any rank, and permutes those by `order`. The result's sizes are
    /// left to the caller.
    fn reorder(&self, sizes: &[usize], order: &[usize]) -> Result<Self> {
        let mut layout: Vec<usize> = (0..sizes.len()).filter(|&factor| sizes[factor] != 1).collect();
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
