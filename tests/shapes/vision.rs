//! The shapes that resizing and warping give, and what they refuse at run time.

use tenshape::{
    nn::{GridSampleMode, InterpolateMode::*, InterpolateOptions, ScaleFactor},
    prelude::*,
};

use crate::assert_panics;

dims!(Batch, Height, Width);

#[test]
fn names_are_kept_and_multiplied() {
    let x = zeros![Batch(2), 8, Height(3), Width(5)];
    let _: Tensor<shape![Batch, 8, 2 * Height, 2 * Width]> = x.interpolate(ScaleFactor(dim![2]), Bicubic);
    let _: Tensor<shape![Batch, 8, Width, 7]> = x.interpolate(size![Width(5), 7], Area);
    let shuffled: Tensor<shape![Batch, 2, 2 * Height, 2 * Width]> = x.pixel_shuffle(dim![2]);
    let _: Tensor<shape![Batch, 8, Height, Width]> = shuffled.pixel_unshuffle(dim![2]);
    let _: Tensor<shape![Batch, usize, usize, usize]> = x.pixel_shuffle(2_usize);
    let grid: Tensor<shape![Batch, Height, Width, 2]> = zeros![Batch(2), 2, 3].affine_grid(x.shape(), false);
    let _: Tensor<shape![Batch, 1, Height, Width]> =
        zeros![Batch(2), 1, 9, 9].grid_sample(&grid, GridSampleMode::Nearest);
}

#[test]
fn generic_code_multiplies_its_sizes() {
    fn enlarged<B: Dim, H: Dim, W: Dim>(x: &Tensor<shape![B, 12, H, W]>) -> Tensor<shape![B, 3, 2 * H, 2 * W]> {
        x.pixel_shuffle(dim![2])
    }
    let _: Tensor<shape![1, 3, 8, 10]> = enlarged(&zeros![1, 12, 4, 5]);
}

#[test]
fn bad_arguments_are_refused_with_their_cause() {
    let (x, options) = (zeros![1, 4, Height(3), 5], InterpolateOptions::new());
    assert_panics(|| x.interpolate(size![Height(6), Height(7)], Nearest), &["interpolate", "`Height` is both 6 and 7"]);
    assert_panics(|| x.interpolate(size![2, 2], Linear), &["Linear needs an input of 3 dims", "[1, 4, 3, 5]"]);
    assert_panics(|| x.interpolate(size![2, 2], options.align_corners(true)), &["Nearest", "`align_corners`"]);
    assert_panics(|| x.interpolate(size![2, 2], options.antialias(true)), &["Nearest", "`antialias`"]);
    assert_panics(|| x.interpolate(size![2, 2], Lanczos), &["needs `antialias`"]);
    assert_panics(|| x.interpolate(ScaleFactor(f64::NAN), Nearest), &["scale factor", "NaN"]);
    assert_panics(|| x.interpolate(ScaleFactor(0.1), Nearest), &["above 0, not [0, 0]"]);
    assert_panics(|| x.interpolate(ScaleFactor(1e300), Nearest), &["overflows"]);
    assert_panics(|| x.interpolate(ScaleFactor([1.0, 1e15]), Bilinear), &["cannot allocate"]);
    assert_panics(|| x.pixel_shuffle(0_usize), &["pixel_shuffle", "above 0"]);
    assert_panics(|| x.pixel_shuffle(usize::MAX), &["pixel_shuffle", "overflow"]);
    assert_panics(|| x.pixel_unshuffle(2_usize), &["the height 3 and the width 5 must divide by 2"]);
    let huge = usize::MAX / 2;
    assert_panics(|| zeros![1, 2, 3].affine_grid(size![1, 1, huge, 3], true), &["affine_grid", "overflows"]);
}
