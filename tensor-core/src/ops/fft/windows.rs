//! Window functions. Each is computed in `f64`, and rounded once.

use crate::{
    device::Device,
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure, try_with_capacity},
};
use std::f64::consts::PI;

/// A `periodic` window is a symmetric one of one more sample, without its last. It is the one for [`stft`](Self::stft).
impl DynTensor {
    /// The Hann window: one period of a raised cosine.
    pub fn hann_window(window_length: usize, periodic: bool, dtype: DType, device: Device) -> Result<Self> {
        let height = |position: f64| 0.5 + 0.5 * libm::cos(PI * position);
        in_op("hann_window", &[], || window(window_length, periodic, dtype, device, &height))
    }

    /// The Hamming window, `alpha - beta * cos`. In PyTorch they are 0.54 and 0.46 unless given.
    pub fn hamming_window(
        window_length: usize,
        periodic: bool,
        alpha: f64,
        beta: f64,
        dtype: DType,
        device: Device,
    ) -> Result<Self> {
        let height = |position: f64| alpha + beta * libm::cos(PI * position);
        in_op("hamming_window", &[], || window(window_length, periodic, dtype, device, &height))
    }

    /// The Blackman window.
    pub fn blackman_window(window_length: usize, periodic: bool, dtype: DType, device: Device) -> Result<Self> {
        // Factored, so that its ends are exactly 0, and not slightly negative.
        let height = |position: f64| {
            let cos = libm::cos(PI * position);
            (1.0 + cos) * (0.34 + 0.16 * cos)
        };
        in_op("blackman_window", &[], || window(window_length, periodic, dtype, device, &height))
    }

    /// The Bartlett window: a triangle.
    pub fn bartlett_window(window_length: usize, periodic: bool, dtype: DType, device: Device) -> Result<Self> {
        let height = |position: f64| 1.0 - position.abs();
        in_op("bartlett_window", &[], || window(window_length, periodic, dtype, device, &height))
    }

    /// The Kaiser window, which a larger `beta` makes narrower. In PyTorch that is 12 unless given.
    pub fn kaiser_window(
        window_length: usize,
        periodic: bool,
        beta: f64,
        dtype: DType,
        device: Device,
    ) -> Result<Self> {
        /// Beyond this, the Bessel function is about to overflow.
        const MAX_BETA: f64 = 700.0;
        in_op("kaiser_window", &[], || {
            ensure!(beta.abs() <= MAX_BETA, Value, "beta must be from -{MAX_BETA} to {MAX_BETA}, not {beta}");
            let peak = bessel_i0(beta);
            let height = |position: f64| bessel_i0(beta * (1.0 - position * position).sqrt()) / peak;
            window(window_length, periodic, dtype, device, &height)
        })
    }
}

/// Samples `height` at evenly spaced positions from -1 to 1. As in PyTorch, a window of one sample is 1.
fn window(
    length: usize,
    periodic: bool,
    dtype: DType,
    device: Device,
    height: &dyn Fn(f64) -> f64,
) -> Result<DynTensor> {
    Class::Float.check(dtype)?;
    let (mut values, steps) = (try_with_capacity(length)?, length as f64 - if periodic { 0.0 } else { 1.0 });
    values.extend((0..length).map(|step| if length == 1 { 1.0 } else { height((2.0 * step as f64 - steps) / steps) }));
    DynTensor::from_vec::<f64>(values, &[length])?.into_dtype(dtype)?.to(device)
}

/// The modified Bessel function of order 0, by its power series, whose terms are all positive.
fn bessel_i0(x: f64) -> f64 {
    let (mut sum, mut term, mut order) = (1.0, 1.0, 1.0);
    while term > f64::EPSILON * sum {
        term *= x * x / (4.0 * order * order);
        sum += term;
        order += 1.0;
    }
    sum
}
