//! Padding with a tensor's own elements, which is composed of views and `cat`.

use crate::{
    device::Array,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure, error},
    layout::{Sizes, checked_sizes},
};
use tenshape_macros::on_demand;

/// What [`pad!`](crate::pad!) and a convolution put beyond the ends of an axis.
///
/// ```
/// use tenshape::{nn::PadMode, prelude::*};
///
/// let x = tensor![1, 2, 3];
/// assert_eq!(pad!(x, [2, 1], PadMode::Zeros), tensor![0, 0, 1, 2, 3, 0]);
/// assert_eq!(pad!(x, [2, 1], PadMode::Reflect), tensor![3, 2, 1, 2, 3, 2]);
/// assert_eq!(pad!(x, [2, 1], PadMode::Replicate), tensor![1, 1, 1, 2, 3, 3]);
/// assert_eq!(pad!(x, [2, 1], PadMode::Circular), tensor![2, 3, 1, 2, 3, 1]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PadMode {
    /// Zeros. [`constant_pad_nd!`](crate::constant_pad_nd!) takes any value.
    #[default]
    Zeros,
    /// The mirror image, without the element at the end. It must be shorter than the axis.
    Reflect,
    /// Copies of the element at the end.
    Replicate,
    /// The elements from the other end. It must be no longer than the axis.
    Circular,
}

#[on_demand]
impl DynTensor {
    /// Pads as `mode` says. `pad` holds the amounts before and after each dim, from the last dim backwards, and a
    /// negative amount crops.
    pub fn pad(&self, pad: &[isize], mode: PadMode) -> Result<Self> {
        in_op("pad", &[self], || self.padded_by(pad, mode))
    }

    pub(super) fn padded_by(&self, pad: &[isize], mode: PadMode) -> Result<Self> {
        if mode == PadMode::Zeros {
            return self.padded(pad, 0.into());
        }
        let (pairs, mut sizes) = (self.padding_pairs(pad)?, self.sizes());
        for (axis, &amounts) in (0..self.ndim()).rev().zip(pairs) {
            sizes[axis] = mode.padded_size(axis, sizes[axis], amounts)?;
        }
        Array::check_room(&checked_sizes(&sizes)?, self.dtype(), self.device())?;
        // Dims that shrink go first, so that no step is larger than the result.
        let mut padded = self.snapshot();
        for grows in [false, true] {
            for (axis, &amounts) in (0..self.ndim()).rev().zip(pairs) {
                if amounts != [0, 0] && grows == (sizes[axis] > self.size()[axis]) {
                    padded = padded.padded_along(axis, amounts, sizes[axis], mode)?;
                }
            }
        }
        Ok(padded)
    }

    /// The amounts before and after each dim that `pad` names, from the last dim backwards.
    pub(super) fn padding_pairs<'a>(&self, pad: &'a [isize]) -> Result<&'a [[isize; 2]]> {
        let (pairs, []) = pad.as_chunks::<2>() else { bail!(Value, "{pad:?} must hold two amounts for each dim") };
        ensure!(pairs.len() <= self.ndim(), Shape, "{pad:?} pads more dims than the tensor has");
        Ok(pairs)
    }

    /// Pads `axis` to `padded_size`. As in PyTorch, only a circular padding takes its elements from what a crop leaves.
    fn padded_along(&self, axis: usize, amounts: [isize; 2], padded_size: usize, mode: PadMode) -> Result<Self> {
        let (dim, size) = (axis as isize, self.size()[axis]);
        // A crop of more than the tensor holds also takes from the padding at the other end.
        let [before, after] = amounts.map(|amount| (amount.max(0) as usize).min(padded_size));
        let [cut_before, cut_after] = amounts.map(|amount| amount.min(0).unsigned_abs());
        let kept = self.narrow(dim, cut_before.min(size) as isize, padded_size - before - after)?;
        let part =
            |x: &Self, start: usize, length: usize| x.narrow(dim, if length > 0 { start as isize } else { 0 }, length);
        let repeated = |position: usize, count: usize| {
            let sizes: Sizes = (0..self.ndim()).map(|own| if own == axis { count } else { self.size()[own] }).collect();
            part(self, position, 1)?.expand_to(sizes)
        };
        let (first, last) = match mode {
            PadMode::Reflect => (
                part(self, 1 + cut_after.saturating_sub(size), before)?.flip(&[dim])?,
                part(self, (size - 1 - after).saturating_sub(cut_before.saturating_sub(size)), after)?.flip(&[dim])?,
            ),
            PadMode::Replicate => (repeated(0, before)?, repeated(size - 1, after)?),
            _ => (part(&kept, kept.size()[axis] - before, before)?, part(&kept, 0, after)?),
        };
        Self::cat(&[first, kept, last], dim)
    }
}

#[on_demand]
impl PadMode {
    /// Checks the `amounts` for an `axis` of `size`.
    fn padded_size(self, axis: usize, size: usize, amounts @ [before, after]: [isize; 2]) -> Result<usize> {
        let cropped = size.saturating_add_signed(before.min(0)).saturating_add_signed(after.min(0));
        let most = match self {
            Self::Reflect => size.saturating_sub(1),
            Self::Circular => cropped,
            Self::Replicate | Self::Zeros => usize::MAX,
        };
        ensure!(size > 0 || amounts == [0, 0], Shape, "dim {axis} has no elements to pad it with");
        let amount = before.max(after).max(0) as usize;
        ensure!(amount <= most, Shape, "{self:?} can pad dim {axis} by at most {most}, not {amount}");
        let padded = (size as i128 + before as i128 + after as i128).min(usize::MAX as i128);
        usize::try_from(padded).map_err(|_| error!(Shape, "{amounts:?} crops more than dim {axis} holds"))
    }
}
