//! Checks on the sizes and axes that users pass in.

use super::{MAX_RANK, Sizes};
use crate::error::{Result, bail, ensure, error};

/// Checks that `sizes` has at most `MAX_RANK` axes, and that the product of its non-zero sizes fits in an `isize`.
pub(crate) fn checked_sizes(sizes: &[usize]) -> Result<Sizes> {
    ensure!(sizes.len() <= MAX_RANK, Shape, "rank {} is above the limit of {MAX_RANK}", sizes.len());
    let product = sizes.iter().try_fold(1_isize, |product, &size| product.checked_mul(size.max(1).try_into().ok()?));
    ensure!(product.is_some(), Shape, "the element count of shape {sizes:?} overflows");
    Ok(sizes.iter().copied().collect())
}

/// Resolves the one `-1` that `wanted` may hold, so that the sizes multiply to `numel`.
pub(crate) fn infer_sizes(wanted: &[isize], numel: usize) -> Result<Sizes> {
    ensure!(wanted.len() <= MAX_RANK, Shape, "rank {} is above the limit of {MAX_RANK}", wanted.len());
    ensure!(wanted.iter().all(|&size| size >= -1), Shape, "shape {wanted:?} has a negative size other than -1");
    let mut sizes = checked_sizes(&wanted.iter().map(|size| size.unsigned_abs()).collect::<Sizes>())?;
    let known: usize = sizes.iter().product();
    match wanted.iter().position(|&size| size == -1) {
        None => {
            ensure!(known == numel, Shape, "shape {wanted:?} holds {known} elements, not {numel}");
        }
        Some(hole) => {
            ensure!(!wanted[hole + 1..].contains(&-1), Shape, "shape {wanted:?} has more than one -1");
            ensure!(known != 0, Shape, "the -1 in shape {wanted:?} is ambiguous beside a 0");
            ensure!(numel.is_multiple_of(known), Shape, "no size for the -1 in {wanted:?} gives {numel} elements");
            sizes[hole] = numel / known;
        }
    }
    Ok(sizes)
}

/// Replaces `sizes` with the result of broadcasting it with `other`.
pub(crate) fn broadcast_into(sizes: &mut Sizes, other: &[usize]) -> Result<()> {
    while sizes.len() < other.len() {
        sizes.insert(0, 1);
    }
    for (from_end, (size, &other)) in sizes.iter_mut().rev().zip(other.iter().rev()).enumerate() {
        if *size == 1 {
            *size = other;
        } else if *size != other && other != 1 {
            bail!(Shape, "the sizes {size} and {other} at dim -{} do not broadcast", from_end + 1);
        }
    }
    checked_sizes(sizes).map(drop)
}

/// Converts `dim` to an axis below `rank`. A negative `dim` counts from the end.
#[inline]
pub(crate) fn axis(dim: isize, rank: usize) -> Result<usize> {
    let axis = if dim < 0 { rank.checked_add_signed(dim) } else { Some(dim as usize) };
    axis.filter(|&axis| axis < rank).ok_or_else(|| match rank {
        0 => error!(Index, "dim {dim} is out of range: a tensor of rank 0 has no dims"),
        _ => error!(Index, "dim {dim} is out of range: it must be from -{rank} to {}", rank - 1),
    })
}

/// Like [`axis`], for ops that treat a tensor of rank 0 as having rank 1.
#[inline]
pub(crate) fn scalar_axis(dim: isize, rank: usize) -> Result<usize> {
    axis(dim, rank.max(1))
}

/// `sizes` as three: all those before `axis` merged, its own, and all those after it merged.
pub(crate) fn around(sizes: &[usize], axis: usize) -> Sizes {
    [sizes[..axis].iter().product(), sizes[axis], sizes[axis + 1..].iter().product()].into_iter().collect()
}

/// A set of axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AxisSet(u8);

impl AxisSet {
    /// Every axis, whatever the rank.
    pub(crate) const ALL: Self = Self(u8::MAX);

    pub(crate) fn parse(dims: &[isize], rank: usize) -> Result<Self> {
        let mut set = Self(0);
        for &dim in dims {
            let axis = scalar_axis(dim, rank)?;
            ensure!(!set.contains(axis), Index, "dim {axis} appears twice in {dims:?}");
            set.0 |= 1 << axis;
        }
        Ok(set)
    }

    #[inline]
    pub(crate) fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    /// The same axes, once `count` others have been put in front.
    #[inline]
    pub(crate) fn after(self, count: usize) -> Self {
        Self(self.0.unbounded_shl(count as u32))
    }

    /// The number of elements of `sizes` that a reduction over these axes combines into each output.
    pub(crate) fn count(self, sizes: &[usize]) -> usize {
        (0..sizes.len()).filter(|&axis| self.contains(axis)).map(|axis| sizes[axis]).product()
    }

    /// `sizes` with these axes removed, or set to 1 if `keepdim`.
    pub(crate) fn reduce(self, sizes: &[usize], keepdim: bool) -> Sizes {
        let reduced = |(axis, &size)| if self.contains(axis) { keepdim.then_some(1) } else { Some(size) };
        sizes.iter().enumerate().filter_map(reduced).collect()
    }
}

impl FromIterator<usize> for AxisSet {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> Self {
        Self(axes.into_iter().fold(0, |set, axis| set | 1 << axis))
    }
}
