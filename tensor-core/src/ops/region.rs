//! The part of a tensor that a slice reads or a write replaces.

use crate::{
    error::{Result, ensure, error},
    layout::{Layout, MAX_RANK, Sizes},
};
use smallvec::SmallVec;

/// One place between the brackets of `slice!`, for [`DynTensor::slice`](crate::DynTensor::slice). Negative positions count from the end.
///
/// ```
/// use tenshape::{Index, prelude::*};
///
/// let x = tensor![[1, 2, 3], [4, 5, 6]].into_dyn();
/// let every_other = Index::Range { start: None, end: None, step: 2 };
/// assert_eq!(x.slice(&[Index::At(-1), every_other])?.to_vec::<i64>()?, [4, 6]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Index {
    /// One position. The dim is dropped.
    At(isize),
    /// Evenly spaced positions. As with Rust's slices, and unlike in Python, a bound outside the dim is an error.
    Range {
        /// The first position, or the start of the dim.
        start: Option<isize>,
        /// The position to stop before, or the end of the dim.
        end: Option<isize>,
        /// At least 1.
        step: usize,
    },
    /// A new dim of size 1: `None` in Python.
    NewAxis,
    /// All the dims that no other index takes: `...` in Python.
    Ellipsis,
}

/// A part of a tensor that holds no element twice.
#[derive(Clone)]
pub(super) enum Region {
    Indexed(SmallVec<[Index; 4]>),
    Select { axis: usize, position: usize },
    Narrow { axis: usize, start: usize, length: usize },
    Diagonal { offset: isize, rows: usize, columns: usize },
}

impl Region {
    /// The same part of each position of `count` axes that have been put in front.
    pub(super) fn after(&self, count: usize) -> Self {
        let mut region = self.clone();
        match &mut region {
            Self::Indexed(indices) => {
                (0..count).for_each(|_| indices.insert(0, Index::Range { start: None, end: None, step: 1 }));
            }
            Self::Select { axis, .. } | Self::Narrow { axis, .. } => *axis += count,
            Self::Diagonal { rows, columns, .. } => (*rows, *columns) = (*rows + count, *columns + count),
        }
        region
    }

    /// The view of this part of `layout`. Only `Indexed` can fail, and that depends on the sizes alone.
    pub(super) fn within(&self, layout: &Layout) -> Result<Layout> {
        match *self {
            Self::Indexed(ref indices) => sliced(layout, indices),
            Self::Select { axis, position } => Ok(layout.select(axis, position)),
            Self::Narrow { axis, start, length } => Ok(layout.narrow(axis, start, length, 1)),
            Self::Diagonal { offset, rows, columns } => Ok(layout.diagonal(offset, rows, columns)),
        }
    }
}

/// A position in `0..size` of `dim`, counted from the end if `index` is negative.
pub(super) fn position(index: isize, dim: usize, size: usize) -> Result<usize> {
    let position = bound(index, size).filter(|&position| position < size);
    position.ok_or_else(|| error!(Index, "index {index} is out of range for dim {dim}, of size {size}"))
}

/// A position in `0..=size`, counted from the end if it is negative.
pub(super) fn bound(position: isize, size: usize) -> Option<usize> {
    (if position < 0 { size.checked_add_signed(position) } else { Some(position as usize) })
        .filter(|&bound| bound <= size)
}

fn sliced(layout: &Layout, indices: &[Index]) -> Result<Layout> {
    let count = |wanted: fn(&Index) -> bool| indices.iter().filter(|index| wanted(index)).count();
    let (dropped, added) = (count(|index| matches!(index, Index::At(_))), count(|index| *index == Index::NewAxis));
    let taken = dropped + count(|index| matches!(index, Index::Range { .. }));
    ensure!(count(|index| *index == Index::Ellipsis) <= 1, Index, "there can be only one `...`");
    ensure!(taken <= layout.rank(), Index, "{taken} indices are too many for {} dims", layout.rank());
    let rank = layout.rank() - dropped + added;
    ensure!(rank <= MAX_RANK, Shape, "rank {rank} is above the limit of {MAX_RANK}");

    // New dims come last, so that the rank never passes the limit on the way.
    let (mut view, mut new_axes) = (*layout, Sizes::new());
    let (mut dim, mut kept) = (0, 0);
    for &index in indices {
        let size = view.sizes().get(kept).copied().unwrap_or(0);
        match index {
            Index::NewAxis => new_axes.push(kept + new_axes.len()),
            Index::Ellipsis => (dim, kept) = (dim + layout.rank() - taken, kept + layout.rank() - taken),
            Index::At(index) => {
                (view, dim) = (view.select(kept, position(index, dim, size)?), dim + 1);
            }
            Index::Range { start, end, step } => {
                ensure!(step > 0, Value, "the step of a range cannot be 0");
                let bounds = start
                    .map_or(Some(0), |start| bound(start, size))
                    .zip(end.map_or(Some(size), |end| bound(end, size)));
                let Some((first, stop)) = bounds.filter(|(first, stop)| first <= stop) else {
                    let [start, end] = [start, end].map(|bound| bound.map_or(String::new(), |bound| bound.to_string()));
                    return Err(error!(
                        Index,
                        "the range {start}..{end} is out of range for dim {dim}, of size {size}"
                    ));
                };
                (view, dim, kept) = (view.narrow(kept, first, (stop - first).div_ceil(step), step), dim + 1, kept + 1);
            }
        }
    }
    Ok(new_axes.into_iter().fold(view, |view, axis| view.unsqueeze(axis)))
}
