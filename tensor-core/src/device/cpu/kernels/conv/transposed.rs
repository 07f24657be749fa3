//! Transposed convolution, which is also the gradient of a convolution's input.
//!
//! Its parts are named as in that convolution: it takes a `gradient` for each filter, and gives the input's channels.

use super::{
    Problem, col2im, convolve, packed,
    winograd::{self, Filters},
};
use crate::{
    device::{Array, Conv3d, Input, Sliding, cpu::kernels::reduce::has_finite_sum},
    error::Result,
    layout::{Layout, Sizes},
};
use tenshape_macros::on_demand;

/// The result has `sizes`. An infinite or NaN weight reaches only the inputs that it multiplies.
#[on_demand(unoptimized)]
pub(crate) fn transpose(
    convolution: Conv3d,
    gradient: &Array,
    weight: &Array,
    bias: Option<&Array>,
    sizes: Sizes,
) -> Result<Array> {
    let Conv3d { groups, axes } = convolution;
    let is_canonical = |x: &Array| x.layout().is_contiguous() && x.dtype() == gradient.dtype();
    assert!(is_canonical(gradient) && is_canonical(weight) && bias.is_none_or(is_canonical));
    assert!(weight.sizes()[2..] == axes.map(|axis| axis.taps) && weight.sizes()[0] == gradient.sizes()[1]);
    assert!(gradient.sizes()[2..] == axes.map(|axis| axis.outputs) && bias.is_none_or(|it| it.numel() == sizes[1]));
    assert!(sizes[..2] == [gradient.sizes()[0], groups * weight.sizes()[1]]);
    let phases = [0, 1, 2].map(|axis| Phase::all(axes[axis], sizes[2 + axis]));
    if axes.iter().all(|axis| axis.stride == 1) {
        let reversed = Conv3d { groups, axes: [0, 1, 2].map(|axis| phases[axis][0].sliding) };
        let problem = Problem::new(reversed, gradient, sizes[1]);
        if let Some(out) = winograd::convolve(&problem, Filters::Transposed(weight), bias)? {
            return Ok(out);
        }
    }
    if let Some(out) = packed::convolve(convolution, true, [gradient, weight], bias, sizes)? {
        return Ok(out);
    }
    if col2im::suits(convolution, gradient, sizes) || !has_finite_sum(weight)? {
        return col2im::transpose(convolution, gradient, weight, bias, sizes);
    }
    by_phases(convolution, &phases, [gradient, weight], bias, sizes)
}

/// Inputs that are a stride apart form a phase, and are read by the same taps. So a phase's gradient is a convolution
/// of `gradient` with those taps, reversed. That pads `gradient` with zeros, so the weights must be finite.
#[on_demand(unoptimized)]
fn by_phases(
    Conv3d { groups, axes }: Conv3d,
    [slices, down, across]: &[Vec<Phase>; 3],
    [gradient, weight]: [&Array; 2],
    bias: Option<&Array>,
    sizes: Sizes,
) -> Result<Array> {
    let (filters, channels) = (weight.sizes()[0] / groups, weight.sizes()[1]);
    let weight =
        weight.reshape(Sizes::from_iter([groups, filters, channels, axes[0].taps, axes[1].taps, axes[2].taps]))?;
    let weight = weight.view(|layout| layout.permute(&[0, 2, 1, 3, 4, 5]));
    let gradient_of = |phase: [&Phase; 3]| {
        let axes = phase.map(|phase| phase.sliding);
        let taps = weight.view(|layout| (0..3).fold(*layout, |layout, axis| phase[axis].taps(&layout, 3 + axis)));
        let sizes = Sizes::from_iter([groups * channels, filters, axes[0].taps, axes[1].taps, axes[2].taps]);
        convolve(Conv3d { groups, axes }, gradient, &taps.contiguous()?.reshape(sizes)?, bias)
    };
    if axes.iter().all(|axis| axis.stride == 1) {
        return gradient_of([&slices[0], &down[0], &across[0]]);
    }
    let per_channel = bias.map(|bias| bias.reshape(Sizes::from_iter([sizes[1], 1, 1, 1]))).transpose()?;
    let initial = per_channel.as_ref().map_or(Input::Scalar(0.into()), Input::Array);
    let mut out = Array::filled(initial, Layout::contiguous(sizes), weight.dtype(), weight.device())?;
    for number in 0..slices.len() * down.len() * across.len() {
        let line = number / across.len();
        let phase = [&slices[line / down.len()], &down[line % down.len()], &across[number % across.len()]];
        let inputs = |layout: &Layout| (0..3).fold(*layout, |layout, axis| phase[axis].inputs(&layout, 2 + axis));
        out.write(inputs, Input::Array(&gradient_of(phase)?))?;
    }
    Ok(out)
}

/// Some inputs along one axis, the taps that read them, and how those taps slide over the output's gradient.
struct Phase {
    first_input: usize,
    input_step: usize,
    first_tap: usize,
    tap_step: usize,
    sliding: Sliding,
}

#[on_demand(unoptimized)]
impl Phase {
    fn all(axis: Sliding, size: usize) -> Vec<Self> {
        let (period, shift) = axis.period();
        let phase = |tap: usize| {
            let offset = axis.input(0, tap);
            let (first, taps) = (offset.rem_euclid(axis.stride as isize) as usize, (axis.taps - tap).div_ceil(period));
            let start = -offset.div_euclid(axis.stride as isize) - ((taps - 1) * shift) as isize;
            let outputs = size.saturating_sub(first).div_ceil(axis.stride);
            let sliding = Sliding { outputs, taps, start, stride: 1, dilation: shift };
            let phase = Self { first_input: first, input_step: axis.stride, first_tap: tap, tap_step: period, sliding };
            (outputs > 0).then_some(phase)
        };
        (0..period.min(axis.taps)).filter_map(phase).collect()
    }

    fn inputs(&self, input: &Layout, axis: usize) -> Layout {
        input.narrow(axis, self.first_input, self.sliding.outputs, self.input_step)
    }

    /// In reverse order.
    fn taps(&self, weight: &Layout, axis: usize) -> Layout {
        weight.narrow(axis, self.first_tap, self.sliding.taps, self.tap_step).flip(axis)
    }
}
