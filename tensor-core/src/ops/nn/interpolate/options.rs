//! The modes and options of `interpolate`, and which of them go together.

use crate::error::{Result, ensure};
use tenshape_macros::on_demand;

/// How [`interpolate`](crate::Tensor::interpolate) computes a pixel from those around it.
///
/// ```
/// use tenshape::{nn::InterpolateMode, prelude::*};
///
/// let x = tensor![[[0.0, 4.0]]];
/// assert_eq!(x.interpolate(size![4], InterpolateMode::Nearest), tensor![[[0.0, 0.0, 4.0, 4.0]]]);
/// assert_eq!(x.interpolate(size![4], InterpolateMode::Linear), tensor![[[0.0, 1.0, 3.0, 4.0]]]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InterpolateMode {
    /// The pixel under the output's first corner, as OpenCV's `INTER_NEAREST` picks it.
    #[default]
    Nearest,
    /// The pixel under the output's centre, as Pillow picks it.
    NearestExact,
    /// Linearly, over one axis.
    Linear,
    /// Linearly, over two axes.
    Bilinear,
    /// Linearly, over three axes.
    Trilinear,
    /// By cubic convolution over two axes, which can overshoot. `a` is -0.75, or -0.5 with antialiasing.
    Bicubic,
    /// By Pillow's Lanczos-3 filter over two axes. It needs antialiasing.
    Lanczos,
    /// The mean of the pixels that the output touches, as in adaptive average pooling.
    Area,
    /// OpenCV's `INTER_AREA` over two axes, which weighs each pixel by how much of it the output covers.
    InterArea,
}

/// The options of [`interpolate`](crate::Tensor::interpolate), which start as PyTorch's defaults. An
/// [`InterpolateMode`] converts into them.
///
/// ```
/// use tenshape::{nn::{InterpolateMode::Linear, InterpolateOptions}, prelude::*};
///
/// let options = InterpolateOptions::new().mode(Linear).align_corners(true);
/// assert_eq!(tensor![[[0.0, 4.0]]].interpolate(size![5], options), tensor![[[0.0, 1.0, 2.0, 3.0, 4.0]]]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct InterpolateOptions {
    pub(super) mode: InterpolateMode,
    pub(super) align_corners: bool,
    pub(super) antialias: bool,
    pub(super) recompute_scale_factor: bool,
}

#[on_demand]
impl InterpolateOptions {
    /// The mode `Nearest`, with every other option off.
    pub fn new() -> Self {
        Self::default()
    }

    /// How to compute a pixel from those around it.
    pub fn mode(self, mode: InterpolateMode) -> Self {
        Self { mode, ..self }
    }

    /// Lines up the centres of the corner pixels, and not their outer edges. The linear and cubic modes take it.
    pub fn align_corners(self, align_corners: bool) -> Self {
        Self { align_corners, ..self }
    }

    /// Widens the filter when it shrinks an image, as Pillow does. `Bilinear`, `Bicubic` and `Lanczos` take it.
    pub fn antialias(self, antialias: bool) -> Self {
        Self { antialias, ..self }
    }

    /// Uses a scale factor only to find the output's size, and maps positions by the ratio of the sizes.
    pub fn recompute_scale_factor(self, recompute_scale_factor: bool) -> Self {
        Self { recompute_scale_factor, ..self }
    }

    /// Checks the options for an input with so many spatial `axes`.
    pub(super) fn check(self, axes: usize) -> Result<()> {
        use InterpolateMode::*;
        let Self { mode, align_corners, antialias, .. } = self;
        let wanted = match mode {
            Nearest | NearestExact | Area => axes,
            Linear => 1,
            Bilinear | Bicubic | Lanczos | InterArea => 2,
            Trilinear => 3,
        };
        ensure!(axes == wanted, Shape, "the mode {mode:?} needs an input of {} dims, not {}", wanted + 2, axes + 2);
        let aligns = matches!(mode, Linear | Bilinear | Trilinear | Bicubic);
        ensure!(aligns || !align_corners, Value, "the mode {mode:?} does not take `align_corners`");
        let filters = matches!(mode, Bilinear | Bicubic | Lanczos);
        ensure!(filters || !antialias, Value, "the mode {mode:?} does not take `antialias`");
        ensure!(antialias || mode != Lanczos, Value, "the mode Lanczos needs `antialias`");
        Ok(())
    }
}

#[on_demand]
impl From<InterpolateMode> for InterpolateOptions {
    fn from(mode: InterpolateMode) -> Self {
        Self::new().mode(mode)
    }
}
