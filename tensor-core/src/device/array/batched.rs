//! Arrays with hidden axes, which `vmap` maps over.
//!
//! A batched array has the layout of one example, and beside it a stride for each hidden axis. So a view of it needs
//! no rule, since it keeps those strides. It has no address: kernels get the plain arrays that [`Array::reveal`] and
//! [`Array::example`] make of it.

use super::{Access, Array, Owner};
use crate::{
    catch::raise,
    device::{Device, Input},
    dtype::DType,
    error::{Error, Result, ensure, error},
    layout::{Layout, MAX_RANK, Sizes, checked_sizes},
};
use std::sync::Arc;

/// What a random op, such as `randn!` or dropout, does under [`vmap_using`](crate::func::vmap_using).
///
/// ```
/// use tenshape::{func::{self, Randomness}, prelude::*};
///
/// let noisy = func::vmap_using(|x| x + randn![3], &zeros![2, 3], Randomness::Same);
/// assert_eq!(slice!(noisy[0]), slice!(noisy[1]));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Randomness {
    /// It is an error.
    #[default]
    Error,
    /// Each example gets draws of its own.
    Different,
    /// All examples get the same draws.
    Same,
}

/// One call of `vmap`, and so one hidden axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Level {
    /// Higher for a later call.
    pub(crate) id: u64,
    pub(crate) size: usize,
    pub(crate) randomness: Randomness,
}

/// The hidden axes of an array. There is at least one.
pub(crate) struct HiddenAxes {
    pub(crate) levels: Vec<Level>,
    strides: Vec<isize>,
}

/// The number of examples along all of `levels`.
pub(crate) fn count_examples(levels: &[Level]) -> usize {
    levels.iter().fold(1, |count, level| count.saturating_mul(level.size))
}

/// The error for code that needs the values of a batched tensor.
#[cold]
pub(crate) fn unbatchable() -> Error {
    error!(
        Vmap,
        "vmap cannot batch this: it needs the values of a tensor, which differ from example to example. That rules \
         out `item`, `to_vec`, `==`, saving, and a size that depends on the data; do it outside `vmap`"
    )
}

impl Array {
    #[inline]
    pub(crate) fn hidden_axes(&self) -> Option<&Arc<HiddenAxes>> {
        if let Owner::Batched(_, axes) = &self.header().owner { Some(axes) } else { None }
    }

    #[inline]
    pub(crate) fn is_batched(&self) -> bool {
        self.hidden_axes().is_some()
    }

    #[inline]
    pub(crate) fn levels(&self) -> &[Level] {
        self.hidden_axes().map_or(&[], |axes| &axes.levels)
    }

    /// Refuses a batched array, before its values are read.
    #[inline]
    pub(crate) fn check_unbatched(&self) -> Result<()> {
        if self.is_batched() { Err(unbatchable()) } else { Ok(()) }
    }

    /// As [`check_unbatched`](Self::check_unbatched), for code that cannot return an error.
    #[inline]
    pub(super) fn require_unbatched(&self) {
        #[cold]
        fn refuse() -> ! {
            raise(unbatchable())
        }
        if self.is_batched() {
            refuse();
        }
    }

    #[inline]
    pub(crate) fn shares_buffer(&self, other: &Self) -> bool {
        self.root().0 == other.root().0
    }

    /// 0 if all the examples along `level` are the same.
    fn stride_along(&self, level: Level) -> isize {
        let axes = self.hidden_axes();
        axes.and_then(|axes| Some(axes.strides[axes.levels.iter().position(|&own| own == level)?])).unwrap_or(0)
    }

    /// A view with `layout`, whose hidden axes are this array's without those `removed`, and then those `added`.
    fn rebatched(&self, layout: Layout, removed: &[Level], added: &[Level], added_strides: &[isize]) -> Self {
        let (mut levels, mut strides) = (Vec::new(), Vec::new());
        for &level in self.levels().iter().filter(|level| !removed.contains(level)) {
            levels.push(level);
            strides.push(self.stride_along(level));
        }
        levels.extend_from_slice(added);
        strides.extend_from_slice(&added_strides[..added.len()]);
        self.mark_as_read();
        let (header, root) = (self.header(), self.root().retain());
        let owner = match levels.is_empty() {
            true => Owner::Base(root),
            false => Owner::Batched(root, Arc::new(HiddenAxes { levels, strides })),
        };
        let kind = (header.dtype, header.device, header.access.min(Access::ReadOnly));
        Self::new(layout, kind, owner, Some(header.buffer), 0)
    }

    /// Hides the first axes, which have the sizes of `levels`. The array has none of those yet.
    pub(crate) fn hide(&self, levels: &[Level]) -> Self {
        assert!(levels.iter().enumerate().all(|(axis, level)| self.sizes()[axis] == level.size));
        self.rebatched(self.layout().without_leading(levels.len()), &[], levels, self.layout().strides())
    }

    /// Makes `levels` the first axes. The array is repeated along any that it lacks.
    pub(crate) fn reveal(&self, levels: &[Level]) -> Result<Self> {
        let rank = levels.len() + self.sizes().len();
        ensure!(rank <= MAX_RANK, Vmap, "with the axes of vmap, rank {rank} is above the limit of {MAX_RANK}");
        let (mut sizes, mut strides) = (*self.sizes(), *self.layout().strides());
        for &level in levels.iter().rev() {
            sizes.insert(0, level.size);
            strides.insert(0, self.stride_along(level));
        }
        let layout = Layout::strided(checked_sizes(&sizes)?, strides, self.layout().offset());
        Ok(self.rebatched(layout, levels, &[], &[]))
    }

    /// The same values, batched along all of `levels`.
    pub(crate) fn batched_along(&self, levels: &[Level]) -> Self {
        let mut array = self.clone();
        for level in levels.iter().filter(|level| !self.levels().contains(level)) {
            array = array.rebatched(*self.layout(), &[], &[*level], &[0]);
        }
        array
    }

    /// The same array with the levels of `axes`, which have the sizes of its own, in their place.
    pub(crate) fn with_levels_of(&self, axes: &HiddenAxes) -> Self {
        let strides = self.hidden_axes().map_or(&[][..], |own| &own.strides);
        self.rebatched(*self.layout(), self.levels(), &axes.levels, strides)
    }

    /// Merges `levels` into `axis`, where the examples then follow each other.
    pub(crate) fn merge_examples(&self, levels: &[Level], axis: usize) -> Result<Self> {
        let revealed = self.reveal(levels)?;
        let mut sizes = *self.sizes();
        sizes[axis] *= count_examples(levels);
        revealed.view(|layout| layout.permute(&order_for_merging(levels, axis, layout))).reshape(sizes)
    }

    /// Undoes [`merge_examples`](Self::merge_examples). There must be an example.
    pub(crate) fn split_examples(&self, levels: &[Level], axis: usize) -> Result<Self> {
        let mut sizes = self.sizes().to_vec();
        sizes[axis] /= count_examples(levels);
        levels.iter().rev().for_each(|level| sizes.insert(axis, level.size));
        let split = self.reshape(checked_sizes(&sizes)?)?;
        Ok(split.view(|layout| layout.unpermute(&order_for_merging(levels, axis, layout))).hide(levels))
    }

    /// One example, by its row-major position along `levels`.
    pub(crate) fn example(&self, levels: &[Level], mut position: usize) -> Self {
        let mut distance = 0;
        for &level in levels.iter().rev() {
            distance += (position % level.size) as isize * self.stride_along(level);
            position /= level.size;
        }
        self.rebatched(self.layout().shifted(if self.numel() == 0 { 0 } else { distance }), levels, &[], &[])
    }

    /// A new batched array, in which each example has the dense `layout` and holds what `example` gives for its position.
    pub(crate) fn from_examples(
        levels: &[Level],
        layout: Layout,
        (dtype, device): (DType, Device),
        example: &dyn Fn(usize) -> Self,
    ) -> Result<Self> {
        let (count, numel) = (count_examples(levels), layout.numel());
        // SAFETY: the examples cover the array.
        let mut all = unsafe { Self::uninit(Layout::contiguous(checked_sizes(&[count, numel])?), dtype, device)? };
        for position in 0..if numel == 0 { 0 } else { count } {
            all.write(|_| layout.shifted((position * numel) as isize), Input::Array(&example(position)))?;
        }
        let strides = Vec::from_iter((1..=levels.len()).map(|next| (count_examples(&levels[next..]) * numel) as isize));
        Ok(all.rebatched(layout, &[], levels, &strides))
    }

    /// [`Array::filled`], from this batched array.
    #[cold]
    pub(super) fn copy_examples(&self, layout: Layout, dtype: DType, device: Device) -> Result<Self> {
        let levels = self.levels();
        let Ok(all) = self.view(|own| own.expand(*layout.sizes())).reveal(levels) else {
            return Self::from_examples(levels, layout, (dtype, device), &|position| self.example(levels, position));
        };
        let mut strides = *layout.strides();
        for next in (1..=levels.len()).rev() {
            strides.insert(0, (count_examples(&levels[next..]) * layout.numel()) as isize);
        }
        Ok(Self::filled(Input::Array(&all), Layout::strided(*all.sizes(), strides, 0), dtype, device)?.hide(levels))
    }
}

/// The order of a revealed array's axes that puts `levels` just before the example's `axis`.
fn order_for_merging(levels: &[Level], axis: usize, layout: &Layout) -> Sizes {
    let mut order: Sizes = (0..layout.rank()).collect();
    order[..levels.len() + axis].rotate_left(levels.len());
    order
}
