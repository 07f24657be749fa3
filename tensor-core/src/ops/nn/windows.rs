//! Checks the geometry of a convolution or a pool, and counts its outputs.

use crate::{
    device::Sliding,
    error::{Result, ensure},
};

/// The largest kernel size, stride, padding or dilation. Within it, no position overflows.
const LIMIT: usize = i32::MAX as usize;

/// One axis, as the caller gave it.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) taps: usize,
    pub(super) stride: usize,
    pub(super) dilation: usize,
    /// Before and after.
    pub(super) padding: [usize; 2],
}

impl Axis {
    /// With `rounds_up`, a last window may hang over the end, as long as it starts before the padding there.
    pub(super) fn over(self, size: usize, rounds_up: bool) -> Result<Sliding> {
        let Self { taps, stride, dilation, padding: [before, after] } = self;
        for (role, value) in [("kernel size", taps), ("stride", stride), ("dilation", dilation)] {
            ensure!((1..=LIMIT).contains(&value), Value, "the {role} must be from 1 to {LIMIT}, not {value}");
        }
        ensure!(before.max(after) <= LIMIT, Value, "the padding must be at most {LIMIT}, not {}", before.max(after));
        let (span, padded) = (dilation * (taps - 1) + 1, size + before + after);
        let reach = padded + if rounds_up { stride - 1 } else { 0 };
        ensure!(span <= reach, Shape, "the kernel spans {span} positions, but the padded input has only {padded}");
        let mut outputs = (reach - span) / stride + 1;
        outputs -= usize::from(rounds_up && (outputs - 1) * stride >= size + before);
        Ok(Sliding { outputs, taps, start: -(before as isize), stride, dilation })
    }
}
