//! Repeating, rolling and padding, which are composed of views and copies.

use super::region::{Index, Region};
use crate::{
    autograd::Arg,
    device::Array,
    dtype::Scalar,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure, error},
    layout::{Sizes, axis, checked_sizes},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Tiles the tensor `repeats[i]` times along dim `i`. Extra repeats at the front add dims.
    pub fn repeat(&self, repeats: &[usize]) -> Result<Self> {
        in_op("repeat", &[self], || {
            ensure!(repeats.len() >= self.ndim(), Shape, "{repeats:?} has fewer entries than the tensor has dims");
            let own: Vec<usize> = std::iter::repeat_n(1, repeats.len() - self.ndim()).chain(self.sizes()).collect();
            let sizes = checked_sizes(
                &own.iter().zip(repeats).map(|(&size, &times)| size.saturating_mul(times)).collect::<Vec<_>>(),
            )?;
            if sizes.contains(&0) {
                return self.flatten(0, -1)?.narrow(0, 0, 0)?.reshape_to(sizes);
            }
            // Before the smaller steps below spend time and memory on a result that cannot exist.
            Array::check_room(&sizes, self.dtype(), self.device())?;
            // One dim at a time, since all at once would need twice the rank.
            let mut tiled = self.snapshot();
            for axis in (0..sizes.len()).rev().filter(|&axis| repeats[axis] != 1) {
                let outer = own[..axis].iter().product::<usize>() as isize;
                tiled = tiled.reshape(&[outer, 1, -1])?.expand(&[-1, repeats[axis] as isize, -1])?;
            }
            Ok(tiled.reshape_to(sizes)?.with_grad_fn("RepeatBackward0"))
        })
    }

    /// As [`repeat`](Self::repeat), but `repeats` may be shorter than the shape, and then applies to the last dims.
    pub fn tile(&self, repeats: &[usize]) -> Result<Self> {
        in_op("tile", &[self], || self.repeat(&[&vec![1; self.ndim().saturating_sub(repeats.len())], repeats].concat()))
    }

    /// Shifts the elements along each of `dims`, wrapping around. With no dims, it shifts the flattened tensor.
    pub fn roll(&self, shifts: &[isize], dims: &[isize]) -> Result<Self> {
        in_op("roll", &[self], || {
            ensure!(
                shifts.len() == dims.len().max(1),
                Value,
                "needs one shift for each dim, not {shifts:?} for {dims:?}"
            );
            let rolled = if dims.is_empty() {
                self.flatten(0, -1)?.roll(shifts, &[0])?.reshape_to(self.sizes())?
            } else {
                shifts.iter().zip(dims).try_fold(self.alias(), |x, (&shift, &dim)| {
                    let length = x.size()[axis(dim, x.ndim())?];
                    let wrapped = shift.rem_euclid(length.max(1) as isize) as usize;
                    let kept = length - wrapped;
                    Self::cat(&[x.narrow(dim, kept as isize, wrapped)?, x.narrow(dim, 0, kept)?], dim)
                })?
            };
            Ok(rolled.with_grad_fn("RollBackward0"))
        })
    }

    /// Pads with `value`. `pad` holds the amounts before and after each dim, from the last dim backwards, and a
    /// negative amount crops.
    pub fn constant_pad_nd(&self, pad: &[isize], value: impl Into<Scalar>) -> Result<Self> {
        in_op("constant_pad_nd", &[self], || self.padded(pad, value.into()))
    }

    pub(super) fn padded(&self, pad: &[isize], value: Scalar) -> Result<Self> {
        let pairs = self.padding_pairs(pad)?;
        let (mut core, mut sizes) = (self.alias(), self.sizes());
        let mut starts: Sizes = sizes.iter().map(|_| 0).collect();
        for (axis, &amounts) in (0..self.ndim()).rev().zip(pairs) {
            let ([cut_before, cut_after], [before, after]) =
                (amounts.map(|n| n.min(0).unsigned_abs()), amounts.map(|n| n.max(0) as usize));
            let length = sizes[axis].checked_sub(cut_before.saturating_add(cut_after));
            let length = length.ok_or_else(|| error!(Shape, "{amounts:?} crops more than dim {axis} holds"))?;
            core = core.narrow(axis as isize, cut_before as isize, length)?;
            (starts[axis], sizes[axis]) = (before, length.saturating_add(before + after));
        }
        let mut padded = Self::full(&sizes, value, self.dtype(), self.device())?;
        let range = |(&start, &length): (&usize, &usize)| Index::Range {
            start: Some(start as isize),
            end: Some((start + length) as isize),
            step: 1,
        };
        let inside = Region::Indexed(starts.iter().zip(core.size()).map(range).collect());
        padded.write_region("ConstantPadNdBackward0", inside, &Arg::Borrowed(&core))?;
        Ok(padded)
    }
}
