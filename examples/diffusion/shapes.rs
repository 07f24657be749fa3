//! The data: a bright shape on black, of any colour, size and place.

use crate::unet::SIDE;
use std::f64::consts::TAU;
use tenshape::prelude::*;

/// A disc, a ring, a square or a cross, with values from -1 to 1.
pub fn draw(kind: usize) -> Tensor<shape![3, { SIDE }, { SIDE }]> {
    let between = |low: f64, high: f64| low + (high - low) * rand![1, dtype = f64].item();
    let radius = between(4.0, 6.0);
    let centres = linspace!(0.5, SIDE as f64 - 0.5, { SIDE });
    let from_centre = || (&centres - between(radius + 0.5, SIDE as f64 - radius - 0.5)).abs();
    let (x, y) = (from_centre().unsqueeze::<0>(), from_centre().unsqueeze::<1>());
    let distance = fuse!((x.square() + y.square()).sqrt());

    // How far each pixel lies inside the shape.
    let depth = match kind {
        0 => radius - distance,
        1 => 1.0 - (radius - 1.0 - distance).abs(),
        2 => 0.85 * radius - x.maximum(&y),
        _ => (radius - x.maximum(&y)).minimum(&(0.3 * radius - x.minimum(&y))),
    };
    let colour = 0.6 + 0.4 * ((tensor![0.0, 1.0, 2.0] / 3.0 + between(0.0, 1.0)) * TAU).cos();
    2.0 * view!(colour, 3, 1, 1) * (depth + 0.5).clamp(0, 1) - 1.0
}
