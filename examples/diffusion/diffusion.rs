//! The process that turns images into noise, and its reverse.
//!
//! At time `t`, an image has turned a fraction `t` of a right angle towards its noise. The model predicts the velocity
//! of that turn, which stays well scaled at both ends (Salimans and Ho, "Progressive Distillation", 2022).

use super::unet::{Batch, Images, SIDE, UNet};
use std::f64::consts::FRAC_PI_2;
use tenshape::prelude::*;

type Kinds = Tensor<shape![Batch], i64>;

pub fn loss(
    model: &UNet<impl Dim>,
    images: &Images,
    kinds: &Kinds,
    times: &Tensor<shape![Batch]>,
    noise: &Images,
) -> Tensor<shape![]> {
    let angles = view!(times * FRAC_PI_2, -1, 1, 1, 1);
    let (cos, sin) = (angles.cos(), angles.sin());
    let (noisy, velocity) = (fuse!(cos * images + sin * noise), fuse!(cos * noise - sin * images));
    model.forward(&noisy, times, kinds).mse_loss(&velocity)
}

/// Makes an image of each of `kinds` from noise, in so many `steps` of DDIM.
pub fn sample(model: &UNet<impl Dim>, kinds: &Kinds, steps: usize) -> Images {
    let ((batch,), device) = (kinds.shape(), kinds.device());
    let mut x = randn![batch, 3, { SIDE }, { SIDE }, device = device];
    for step in (0..steps).rev() {
        let (time, next_time) = ((step + 1) as f64 / steps as f64, step as f64 / steps as f64);
        let velocity = no_grad(|| model.forward(&x, &full!([batch], time as f32, device = device), kinds));
        let (sin, cos) = (time * FRAC_PI_2).sin_cos();
        let images = (cos * &x - sin * velocity).clamp(-1, 1);
        let noise = (x - cos * &images) / sin;
        let (sin, cos) = (next_time * FRAC_PI_2).sin_cos();
        x = cos * images + sin * noise;
    }
    x
}
