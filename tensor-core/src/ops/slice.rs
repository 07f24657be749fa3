//! Views of a part of a tensor.
//!
//! All share one gradient. The same view of a contiguous tensor is a *window*, a layout that says where the part
//! lies, and backward adds the part's gradient there.

use crate::{
    autograd::Recording,
    device::Input,
    dyn_tensor::{DynTensor, attempt_view},
    error::{Result, ensure, error},
    layout::{Layout, MAX_RANK, axis},
};

/// One place between the brackets of `slice!`, for [`DynTensor::slice`]. Negative positions count from the end.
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

/// A position in `0..=size`, counted from the end if it is negative.
fn bound(position: isize, size: usize) -> Option<usize> {
    (if position < 0 { size.checked_add_signed(position) } else { Some(position as usize) })
        .filter(|&bound| bound <= size)
}

/// Applies `indices` to a layout. Whether it fails depends on the sizes alone.
pub(super) fn sliced(layout: &Layout, indices: &[Index]) -> Result<Layout> {
    let count = |wanted: fn(&Index) -> bool| indices.iter().filter(|index| wanted(index)).count();
    let (dropped, added) = (count(|index| matches!(index, Index::At(_))), count(|index| *index == Index::NewAxis));
    let taken = dropped + count(|index| matches!(index, Index::Range { .. }));
    ensure!(count(|index| *index == Index::Ellipsis) <= 1, Index, "there can be only one `...`");
    ensure!(taken <= layout.rank(), Index, "{taken} indices are too many for {} dims", layout.rank());
    let rank = layout.rank() - dropped + added;
    ensure!(rank <= MAX_RANK, Shape, "rank {rank} is above the limit of {MAX_RANK}");

    // New dims come last, so that the rank never passes the limit on the way.
    let (mut view, mut new_axes) = (*layout, crate::layout::Sizes::new());
    let (mut dim, mut kept) = (0, 0);
    for &index in indices {
        let size = view.sizes().get(kept).copied().unwrap_or(0);
        match index {
            Index::NewAxis => new_axes.push(kept + new_axes.len()),
            Index::Ellipsis => (dim, kept) = (dim + layout.rank() - taken, kept + layout.rank() - taken),
            Index::At(index) => {
                let position = bound(index, size).filter(|&position| position < size);
                let position = position
                    .ok_or_else(|| error!(Index, "index {index} is out of range for dim {dim}, of size {size}"))?;
                (view, dim) = (view.select(kept, position), dim + 1);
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

impl DynTensor {
    /// The part that `indices` pick, as a view. Dims that they do not reach are kept whole.
    ///
    /// A slice of a large tensor is a copy if it is no larger than an earlier write to a part of that tensor. Keeping it
    /// then does not make the next write copy the whole tensor.
    #[track_caller]
    pub fn slice(&self, indices: &[Index]) -> Result<Self> {
        attempt_view("slice", self, || self.part_or_copy("SliceBackward0", |layout| sliced(layout, indices)))
    }

    /// Position `index` of `dim`, without that dim.
    #[track_caller]
    pub fn select(&self, dim: isize, index: isize) -> Result<Self> {
        attempt_view("select", self, || {
            let axis = axis(dim, self.ndim())?;
            let mut indices = [Index::Range { start: None, end: None, step: 1 }; MAX_RANK];
            indices[axis] = Index::At(index);
            self.part_or_copy("SelectBackward0", |layout| sliced(layout, &indices[..=axis]))
        })
    }

    /// `length` positions of `dim`, from `start` on.
    #[track_caller]
    pub fn narrow(&self, dim: isize, start: isize, length: usize) -> Result<Self> {
        attempt_view("narrow", self, || {
            let axis = axis(dim, self.ndim())?;
            let size = self.size()[axis];
            let first = bound(start, size).filter(|&first| length <= size - first);
            let first = first.ok_or_else(|| {
                error!(Index, "{length} positions from {start} on do not fit in dim {dim}, of size {size}")
            })?;
            self.part_or_copy("SliceBackward0", |layout| Ok(layout.narrow(axis, first, length, 1)))
        })
    }

    /// The diagonal of `dim1` and `dim2`, as the last dim. A positive `offset` picks one above the main diagonal.
    #[track_caller]
    pub fn diagonal(&self, offset: isize, dim1: isize, dim2: isize) -> Result<Self> {
        attempt_view("diagonal", self, || {
            let (rows, columns) = (axis(dim1, self.ndim())?, axis(dim2, self.ndim())?);
            ensure!(rows != columns, Index, "dims {dim1} and {dim2} are the same dim");
            self.part_or_copy("DiagonalBackward0", |layout| Ok(layout.diagonal(offset, rows, columns)))
        })
    }

    /// A [`part`](Self::part), copied if a view of it would make the next write copy the whole tensor.
    fn part_or_copy(&self, name: &'static str, view: impl Fn(&Layout) -> Result<Layout>) -> Result<Self> {
        let mut part = self.part(name, view)?;
        if part.array.is_better_copied() {
            part.array = part.array.copy_distinct()?;
        }
        Ok(part)
    }

    /// A view that repeats no element.
    pub(super) fn part(&self, name: &'static str, view: impl Fn(&Layout) -> Result<Layout>) -> Result<Self> {
        let layout = view(self.array.layout())?;
        let mut part = Self::untracked(self.array.view(|_| layout));
        if let Some(recording) = Recording::start([Some(self)].into_iter()) {
            let window = view(&Layout::contiguous(self.sizes()))?;
            recording.finish(name, &mut part, move |g, _, sink| sink.give_window(0, &window, &g));
        }
        Ok(part)
    }

    pub(super) fn window(&self, window: &Layout) -> Result<Self> {
        self.contiguous()?.part("SliceBackward0", |layout| Ok(window.shifted(layout.offset())))
    }

    /// Adds `values` to a window, in place, and records that.
    pub(crate) fn add_into_window(&mut self, window: &Layout, values: &Self) -> Result<()> {
        let recording = Recording::start([Some(&*self), Some(values)].into_iter());
        self.array = self.array.contiguous()?;
        let sum = self.detach().window(window)?.add(values.detach())?;
        self.array.write(|layout| window.shifted(layout.offset()), Input::Array(&sum.array))?;
        if let Some(recording) = recording {
            let window = *window;
            recording.finish("SliceBackwardBackward0", self, move |g, _, sink| {
                let g = g.contiguous()?;
                sink.give_with(1, || g.window(&window))?;
                sink.give(0, g)
            });
        }
        Ok(())
    }
}
