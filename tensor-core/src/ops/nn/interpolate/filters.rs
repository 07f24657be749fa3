//! The weights of each mode of `interpolate` along one axis.

use super::{
    InterpolateMode::{self, *},
    InterpolateOptions,
};
use crate::{
    device::{Band, Windows},
    dtype::DType,
    error::Result,
};
use std::f64::consts::PI;
use tenshape_macros::on_demand;

/// One axis of a call, and how positions in its output map to its input.
pub(super) struct Mapping {
    inputs: usize,
    outputs: usize,
    /// The distance between outputs, measured in inputs.
    step: f64,
    options: InterpolateOptions,
    /// Whether positions are rounded to `f32`. PyTorch does so, and that decides which pixel is the nearest.
    rounds: bool,
}

#[on_demand]
impl Mapping {
    pub(super) fn new(
        [inputs, outputs]: [usize; 2],
        scale_factor: Option<f64>,
        options: InterpolateOptions,
        dtype: DType,
    ) -> Self {
        /// Beyond this, `f32` cannot tell the centre of a pixel from its edge.
        const MAX_F32_SIZE: usize = 1 << 23;
        let step = match scale_factor {
            _ if options.align_corners && outputs == 1 => 0.0,
            _ if options.align_corners => (inputs - 1) as f64 / (outputs - 1) as f64,
            Some(factor) if !options.recompute_scale_factor => factor.recip(),
            _ => inputs as f64 / outputs as f64,
        };
        let rounds = match options.mode {
            Nearest | NearestExact => true,
            Area | InterArea => false,
            _ => dtype.compute() == DType::F32,
        };
        let mapping = Self { inputs, outputs, step, options, rounds: rounds && inputs.max(outputs) <= MAX_F32_SIZE };
        Self { step: mapping.rounded(step), ..mapping }
    }

    #[inline]
    fn rounded(&self, position: f64) -> f64 {
        if self.rounds { f64::from(position as f32) } else { position }
    }

    /// The band of `axis`, or `None` if the axis stays as it is. `all` are the mappings of every axis of the call.
    pub(super) fn band(&self, axis: usize, all: &[Self]) -> Result<Option<Band>> {
        let Self { inputs, outputs, mut step, options: InterpolateOptions { mode, antialias, .. }, .. } = *self;
        // PyTorch ignores a scale factor in these cases, if the size stays, and for `Nearest` also if it doubles.
        let is_nearest_2d = mode == Nearest && all.len() == 2;
        let ignores_scale = is_nearest_2d || antialias || matches!(mode, Linear | Bilinear | Trilinear | Area);
        if inputs == outputs && (step == 1.0 || ignores_scale) {
            return Ok(None);
        }
        if is_nearest_2d && outputs == 2 * inputs {
            step = 0.5;
        }
        let covers_pixels = mode == InterArea && all.iter().all(|mapping| mapping.step >= 1.0);
        let max_taps = match mode {
            Nearest | NearestExact => 1,
            Area | InterArea => step as usize + 2,
            _ if antialias => 2 * (radius(mode) * step.max(1.0)).ceil() as usize + 1,
            _ => 2 * radius(mode) as usize,
        };
        let mut band = Band::with_capacity(axis, inputs, outputs, outputs.saturating_mul(max_taps.min(inputs)))?;
        for output in 0..outputs {
            let (at, weights) = (output as f64, &mut band.weights);
            let first = match mode {
                Nearest => self.nearest(at * step, weights),
                NearestExact => self.nearest((at + 0.5) * step, weights),
                Area => {
                    let (first, count) = Windows::Adaptive(outputs).covered(output, inputs);
                    weights.resize(weights.len() + count, (count as f64).recip());
                    first
                }
                InterArea if covers_pixels => self.covered(at * step, weights),
                InterArea => {
                    let first = (at * step).floor();
                    self.linear(first + (at + 1.0 - (first + 1.0) / step).max(0.0).fract(), weights)
                }
                _ if antialias => self.filtered(self.rounded((at + 0.5) * step), weights),
                Bicubic => self.cubic(self.centre(at), weights),
                _ => self.linear(self.centre(at).max(0.0), weights),
            };
            band.end_output(first);
        }
        Ok(Some(band))
    }

    /// Where the centre of an output lies, if the centre of input 0 is at 0.
    #[inline]
    fn centre(&self, output: f64) -> f64 {
        self.rounded(if self.options.align_corners { output * self.step } else { (output + 0.5) * self.step - 0.5 })
    }

    // Each of the following pushes the weights of one output, and returns the first input that they apply to.

    #[inline]
    fn nearest(&self, position: f64, weights: &mut Vec<f64>) -> usize {
        weights.push(1.0);
        (self.rounded(position) as usize).min(self.inputs - 1)
    }

    #[inline]
    fn linear(&self, position: f64, weights: &mut Vec<f64>) -> usize {
        let first = position as usize;
        if first + 1 >= self.inputs {
            weights.push(1.0);
            return self.inputs - 1;
        }
        let fraction = position - first as f64;
        weights.extend_from_slice(&[1.0 - fraction, fraction]);
        first
    }

    /// A tap beyond an end of the axis reads the pixel at that end.
    fn cubic(&self, position: f64, weights: &mut Vec<f64>) -> usize {
        let pixel = |tap: isize| (position.floor() as isize + tap).clamp(0, self.inputs as isize - 1) as usize;
        let start = weights.len();
        weights.resize(start + pixel(2) - pixel(-1) + 1, 0.0);
        for tap in -1..3 {
            weights[start + pixel(tap) - pixel(-1)] += cubic_kernel(position.floor() + tap as f64 - position, -0.75);
        }
        pixel(-1)
    }

    /// The mode's filter around `centre`, stretched to the distance between outputs and cut off at the ends.
    fn filtered(&self, centre: f64, weights: &mut Vec<f64>) -> usize {
        let (mode, stretch) = (self.options.mode, self.step.max(1.0));
        let bound = |position: f64| ((position + 0.5) as usize).min(self.inputs);
        let (first, start) = (bound(centre - radius(mode) * stretch), weights.len());
        for input in first..bound(centre + radius(mode) * stretch) {
            let distance = ((input as f64 + 0.5 - centre) / stretch).abs();
            weights.push(match mode {
                _ if distance >= radius(mode) => 0.0,
                Bicubic => cubic_kernel(distance, -0.5),
                Lanczos => sinc(distance) * sinc(distance / 3.0),
                _ => 1.0 - distance,
            });
        }
        normalize(&mut weights[start..]);
        first
    }

    /// How much of each pixel lies in the step from `low` on. OpenCV leaves out slivers.
    fn covered(&self, low: f64, weights: &mut Vec<f64>) -> usize {
        const SLIVER: f64 = 1e-3;
        let (high, first) = ((low + self.step).min(self.inputs as f64), (low + SLIVER) as usize);
        for input in first..(high - SLIVER).ceil() as usize {
            weights.push((high.min(input as f64 + 1.0) - low.max(input as f64)) / (high - low));
        }
        first
    }
}

/// How far a mode's filter reaches, in pixels.
#[on_demand]
fn radius(mode: InterpolateMode) -> f64 {
    match mode {
        Lanczos => 3.0,
        Bicubic => 2.0,
        _ => 1.0,
    }
}

/// Keys' cubic convolution kernel, for a `distance` of at most 2.
#[on_demand]
fn cubic_kernel(distance: f64, a: f64) -> f64 {
    let x = distance.abs();
    if x < 1.0 { ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0 } else { (((x - 5.0) * x + 8.0) * x - 4.0) * a }
}

#[on_demand]
fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) }
}

#[on_demand]
fn normalize(weights: &mut [f64]) {
    let total: f64 = weights.iter().sum();
    if total != 0.0 {
        weights.iter_mut().for_each(|weight| *weight /= total);
    }
}

/// Rounds the weights to the 16-bit fixed point in which PyTorch and Pillow resize bytes.
#[on_demand]
pub(super) fn to_fixed_point(weights: &mut [f64]) {
    const MAX_FRACTION_BITS: i32 = 22;
    let largest = weights.iter().fold(0.0, |largest, &weight| weight.max(largest));
    let mut unit = 2_f64.powi(MAX_FRACTION_BITS);
    while (largest * unit).round() > f64::from(i16::MAX) {
        unit /= 2.0;
    }
    weights.iter_mut().for_each(|weight| *weight = (*weight * unit).round() / unit);
}
