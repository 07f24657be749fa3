//! The geometry of convolution and pooling, one axis at a time.

use std::ops::Range;

/// Output `i` reads the inputs at `start + i * stride + tap * dilation`. Those outside the axis are padding.
#[derive(Clone, Copy)]
pub(crate) struct Sliding {
    pub(crate) outputs: usize,
    pub(crate) taps: usize,
    pub(crate) start: isize,
    pub(crate) stride: usize,
    pub(crate) dilation: usize,
}

impl Sliding {
    /// Taps that are this far apart read the same inputs, from outputs that are the second number apart.
    pub(crate) fn period(&self) -> (usize, usize) {
        let (mut divisor, mut rest) = (self.stride, self.dilation);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        (self.stride / divisor, self.dilation / divisor)
    }
}

/// Which of the `count` positions `start + i * step` lie in `0..size`.
pub(super) fn steps_inside(start: isize, step: usize, count: usize, size: usize) -> Range<usize> {
    let first_from = |bound: isize| usize::try_from(bound - start).map_or(0, |gap| gap.div_ceil(step).min(count));
    first_from(0)..first_from(size as isize)
}

/// Of `[batch, channels, height, width]` with a weight of `[filters, channels / groups, taps down, taps across]`.
#[derive(Clone, Copy)]
pub(crate) struct Conv2d {
    pub(crate) groups: usize,
    pub(crate) axes: [Sliding; 2],
}

/// The inputs that each output of a pool covers.
#[derive(Clone, Copy)]
pub(crate) enum Windows {
    Sliding(Sliding),
    /// This many, spread evenly.
    Adaptive(usize),
}

impl Windows {
    pub(crate) fn outputs(&self) -> usize {
        match *self {
            Self::Sliding(Sliding { outputs, .. }) | Self::Adaptive(outputs) => outputs,
        }
    }

    /// How far apart a window's inputs are.
    pub(crate) fn step(&self) -> usize {
        if let Self::Sliding(sliding) = self { sliding.dilation } else { 1 }
    }

    /// The first input that a window covers on an axis of `size`, and how many it covers. Padding does not count.
    pub(crate) fn covered(&self, output: usize, size: usize) -> (usize, usize) {
        match *self {
            Self::Sliding(Sliding { taps, start, stride, dilation, .. }) => {
                let start = start + (output * stride) as isize;
                let inside = steps_inside(start, dilation, taps, size);
                (if inside.is_empty() { 0 } else { (inside.start * dilation).wrapping_add_signed(start) }, inside.len())
            }
            Self::Adaptive(outputs) => {
                let [output, size, outputs] = [output, size, outputs].map(|number| number as u128);
                let first = output * size / outputs;
                (first as usize, (((output + 1) * size).div_ceil(outputs) - first) as usize)
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum PoolOp {
    /// The `i64` position in its plane of each window's first largest element or last NaN. An empty window gives 0.
    Locate,
    /// The element at that position.
    Max,
    Sum,
    /// The transpose of `Sum`: adds each element to its window, in a plane of these sizes.
    Spread([usize; 2]),
}
