//! One spatial axis of a convolution or of its transpose, in a form that serves both.

use crate::device::{Sliding, windows::steps_inside};
use std::ops::Range;
use tenshape_macros::on_demand;

/// Each window gives `phases` neighbouring outputs, and each of those has its own taps. A convolution has one phase. A
/// transposed one has as many as its stride, and its windows are one input apart.
pub(super) struct Axis {
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    pub(super) stride: usize,
    /// The first input of the first window, and how many inputs a window spans.
    start: isize,
    span: usize,
    pub(super) phases: Vec<Vec<Tap>>,
}

#[derive(Clone, Copy)]
pub(super) struct Tap {
    /// Its position in the filter.
    pub(super) number: usize,
    /// How far its input is from the start of the window.
    pub(super) offset: usize,
}

#[on_demand(unoptimized)]
impl Axis {
    pub(super) fn forward(sliding: Sliding, inputs: usize) -> Self {
        let Sliding { outputs, taps, start, stride, dilation } = sliding;
        let phase = (0..taps).map(|number| Tap { number, offset: number * dilation }).collect();
        Self { inputs, outputs, stride, start, span: (taps - 1) * dilation + 1, phases: vec![phase] }
    }

    pub(super) fn transposed(sliding: Sliding, outputs: usize) -> Self {
        let stride = sliding.stride as isize;
        let input = |tap: usize| -sliding.input(0, tap).div_euclid(stride);
        let (start, mut phases) = (input(sliding.taps - 1), vec![Vec::new(); sliding.stride]);
        for number in (0..sliding.taps).rev() {
            let phase = sliding.input(0, number).rem_euclid(stride) as usize;
            phases[phase].push(Tap { number, offset: (input(number) - start) as usize });
        }
        Self { inputs: sliding.outputs, outputs, stride: 1, start, span: (input(0) - start) as usize + 1, phases }
    }

    pub(super) fn windows(&self) -> usize {
        self.outputs.div_ceil(self.phases.len())
    }

    /// How many inputs so many neighbouring `windows` span.
    pub(super) fn span(&self, windows: usize) -> usize {
        (windows - 1) * self.stride + self.span
    }

    /// Of the inputs that `windows` span, those that are not padding: the first one, and their places in that span.
    pub(super) fn inside(&self, windows: &Range<usize>) -> (usize, Range<usize>) {
        let start = self.start + (windows.start * self.stride) as isize;
        let places = steps_inside(start, 1, self.span(windows.len()), self.inputs);
        (places.start.wrapping_add_signed(start), places)
    }
}
