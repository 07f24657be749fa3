//! The geometry of convolution and pooling, one axis at a time.

use crate::layout::MemoryFormat;
use std::ops::Range;

/// The windows along one axis. The kernel has `taps` elements, and output `i` reads the inputs at
/// `start + i * stride + tap * dilation`. Those outside the axis are padding.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sliding {
    pub(crate) outputs: usize,
    pub(crate) taps: usize,
    pub(crate) start: isize,
    pub(crate) stride: usize,
    pub(crate) dilation: usize,
}

impl Sliding {
    /// Windows of one element, which leave an axis of `size` as it is.
    pub(crate) const fn identity(size: usize) -> Self {
        Self { outputs: size, taps: 1, start: 0, stride: 1, dilation: 1 }
    }

    /// The position that `tap` reads for `output`. It may lie in the padding.
    #[inline]
    pub(crate) fn input(&self, output: usize, tap: usize) -> isize {
        self.start + (output * self.stride + tap * self.dilation) as isize
    }

    /// The outputs for which `tap` reads an axis of `size`, and not its padding.
    pub(crate) fn reading_inside(&self, tap: usize, size: usize) -> Range<usize> {
        steps_inside(self.input(0, tap), self.stride, self.outputs, size)
    }

    /// Returns `(taps, outputs)`: moving forward by that many taps and back by that many outputs reaches the same input.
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

/// One value for each of one to three spatial axes.
pub(crate) type PerSpatialAxis<T> = tinyvec::ArrayVec<[T; 3]>;

/// A convolution of `[batch, channels, ..]` with a weight of `[filters, channels / groups, ..]`.
#[derive(Clone, Copy)]
pub(crate) struct Conv {
    pub(crate) groups: usize,
    pub(crate) axes: PerSpatialAxis<Sliding>,
    /// The format that the weight's gradient gets, so that an optimiser reads both alike.
    pub(crate) weight_format: MemoryFormat,
}

impl Conv {
    /// The same convolution over three spatial axes. The new ones come first, and have size 1.
    pub(crate) fn volumetric(&self) -> Conv3d {
        let mut axes = [Sliding::identity(1); 3];
        axes[3 - self.axes.len()..].copy_from_slice(&self.axes);
        Conv3d { groups: self.groups, axes }
    }
}

/// A convolution of `[batch, channels, depth, height, width]`. A slice is one position along the depth.
#[derive(Clone, Copy)]
pub(crate) struct Conv3d {
    pub(crate) groups: usize,
    pub(crate) axes: [Sliding; 3],
}

/// The inputs that each output of a pool covers.
#[derive(Clone, Copy)]
pub(crate) enum Windows {
    Sliding(Sliding),
    /// This many windows, spread evenly over the axis.
    Adaptive(usize),
}

impl Default for Windows {
    fn default() -> Self {
        Self::Adaptive(1)
    }
}

impl Windows {
    pub(crate) fn outputs(&self) -> usize {
        match *self {
            Self::Sliding(Sliding { outputs, .. }) | Self::Adaptive(outputs) => outputs,
        }
    }

    /// No window has more inputs than this, on an axis of `size`.
    pub(crate) fn taps(&self, size: usize) -> usize {
        match *self {
            Self::Sliding(sliding) => sliding.taps,
            Self::Adaptive(outputs) => size.div_ceil(outputs.max(1)) + 1,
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
