//! The ops that resize, warp and normalise images.

use super::*;
use tenshape::nn::{GridPadding, GridSampleMode, GridSampleOptions, InterpolateMode, InterpolateOptions};

/// Reads `x` as an image at points made of `y`.
fn sampled(x: &DynTensor, y: &DynTensor, mode: GridSampleMode, padding: GridPadding) -> Result<DynTensor> {
    let grid = y.narrow(2, 0, 2)?.unsqueeze(0)?;
    x.unsqueeze(0)?.grid_sample(&grid, GridSampleOptions::new().mode(mode).padding_mode(padding))
}

#[rustfmt::skip]
pub fn rows() -> Vec<Row> {
    use InterpolateMode::*;
    vec![
        op!(FLOATS, |x| x.interpolate_scaled(&[1.7], Nearest)),
        op!(FLOATS, |x| x.interpolate(&[7], InterpolateOptions::new().mode(Linear).align_corners(true))),
        op!(FLOATS, |x| x.unsqueeze(0)?.interpolate(&[2, 9], InterpolateOptions::new().mode(Bicubic).antialias(true))).sums(),
        op!(FLOATS, |x, y| sampled(x, y, GridSampleMode::Bilinear, GridPadding::Reflection)),
        op!(FLOATS, |x, y| sampled(x, y, GridSampleMode::Bicubic, GridPadding::Zeros)),
        op!(FLOATS, |x| x.flatten(0, -1)?.narrow(0, 0, 6)?.view(&[1, 2, 3])?.affine_grid(&[1, 1, 3, 2], false)),
        op!(ALL, |x| x.repeat(&[4, 1, 1])?.pixel_shuffle(2)),
        op!(ALL, |x| x.narrow(1, 0, 2)?.narrow(2, 0, 2)?.pixel_unshuffle(2)),
        op!(FLOATS, |x, y| x.instance_norm(None, Some(&y.select(0, 0)?.select(1, 0)?), None, true, 0.1, 0.01)).sums(),
    ]
}
