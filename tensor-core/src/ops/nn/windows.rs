//! Checks the geometry of a convolution or a pool, and counts its outputs.

use crate::{
    device::{PerSpatialAxis, Sliding},
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    ops::PadMode,
};
use tenshape_macros::on_demand;

/// The largest kernel size, stride, padding or dilation. Within it, no position overflows.
const LIMIT: usize = i32::MAX as usize;

/// One axis, as the caller gave it.
#[derive(Clone, Copy, Default)]
pub(super) struct Axis {
    pub(super) taps: usize,
    pub(super) stride: usize,
    pub(super) dilation: usize,
    /// Before and after.
    pub(super) padding: [usize; 2],
}

#[on_demand(unoptimized)]
impl Axis {
    /// Checks the numbers, and returns how many positions the kernel spans.
    pub(super) fn span(self) -> Result<usize> {
        let Self { taps, stride, dilation, padding: [before, after] } = self;
        for (role, value) in [("kernel size", taps), ("stride", stride), ("dilation", dilation)] {
            ensure!((1..=LIMIT).contains(&value), Value, "the {role} must be from 1 to {LIMIT}, not {value}");
        }
        ensure!(before.max(after) <= LIMIT, Value, "the padding must be at most {LIMIT}, not {}", before.max(after));
        Ok(dilation * (taps - 1) + 1)
    }

    /// With `rounds_up`, a last window may hang over the end, as long as it starts before the padding there.
    pub(super) fn over(self, size: usize, rounds_up: bool) -> Result<Sliding> {
        let Self { taps, stride, dilation, padding: [before, after] } = self;
        let (span, padded) = (self.span()?, size + before + after);
        let reach = padded + if rounds_up { stride - 1 } else { 0 };
        ensure!(span <= reach, Shape, "the kernel spans {span} positions, but the padded input has only {padded}");
        let mut outputs = (reach - span) / stride + 1;
        outputs -= usize::from(rounds_up && (outputs - 1) * stride >= size + before);
        Ok(Sliding { outputs, taps, start: -(before as isize), stride, dilation })
    }
}

#[on_demand(unoptimized)]
impl DynTensor {
    /// Checks that there are channels and so many spatial `dims`, and perhaps a batch. Returns the spatial sizes.
    pub(super) fn spatial_sizes(&self, dims: usize) -> Result<&[usize]> {
        let (least, most, found) = (dims + 1, dims + 2, self.ndim());
        ensure!((least..=most).contains(&found), Shape, "the input must have {least} or {most} dims, not {found}");
        Ok(&self.size()[found - dims..])
    }

    /// The windows of a convolution over the last dims, and the tensor that they slide over. That is this one, unless it
    /// had to be padded with something other than zeros.
    pub(super) fn windows(&self, axes: &[Axis], mode: PadMode) -> Result<(Self, PerSpatialAxis<Sliding>)> {
        let lengths = self.spatial_sizes(axes.len())?;
        ensure!(!lengths.contains(&0), Shape, "only the batch and the channels can be empty");
        let mut windows = PerSpatialAxis::new();
        for (axis, &length) in axes.iter().zip(lengths) {
            windows.push(axis.over(length, false)?);
        }
        if mode == PadMode::Zeros {
            return Ok((self.alias(), windows));
        }
        windows.iter_mut().for_each(|windows| windows.start = 0);
        Ok((self.padded_for(axes, mode)?, windows))
    }

    /// Adds the padding of `axes`, which have been checked, to the last dims.
    pub(super) fn padded_for(&self, axes: &[Axis], mode: PadMode) -> Result<Self> {
        let mut pad = Vec::new();
        axes.iter().rev().for_each(|axis| pad.extend([axis.padding[0] as isize, axis.padding[1] as isize]));
        if pad.iter().all(|&amount| amount == 0) { Ok(self.alias()) } else { self.padded_by(&pad, mode) }
    }
}
