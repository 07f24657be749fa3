//! The layers that change the size of an image, and have no parameters.

use std::fmt;

use tenshape_macros::brief_bounds;

use crate::{
    Dim, Element, Shape, Tensor,
    nn::{InterpolateMode, InterpolateOptions, Module, part::Setting},
    shape::{Resize, ShufflePixels, UnshufflePixels},
    tensor::{OutputSize, Pixel},
};

/// Resizes its input with [`interpolate`](Tensor::interpolate), to a `size![..]` or by a
/// [`ScaleFactor`](crate::nn::ScaleFactor).
///
/// ```
/// use tenshape::{nn::{InterpolateMode, ScaleFactor, Upsample}, prelude::*};
///
/// let up: Upsample<ScaleFactor<dim![2]>> = Upsample::new(ScaleFactor(dim![2])).mode(InterpolateMode::Bilinear);
/// let _: Tensor<shape![1, 8, 14, 10]> = up.forward(&zeros![1, 8, 7, 5]);
/// let _: Tensor<shape![1, 8, 100]> = Upsample::new(size![100]).forward(&zeros![1, 8, 7]);
/// ```
#[derive(Clone, Debug, Default, Module)]
#[module(crate = crate)]
pub struct Upsample<To: OutputSize> {
    to: Shown<To>,
    options: Shown<InterpolateOptions>,
}

/// A setting that a model's summary prints.
#[derive(Clone, Copy, Default)]
struct Shown<T>(T);

impl<T: fmt::Debug> fmt::Debug for Shown<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: fmt::Debug> Setting for Shown<T> {}

#[brief_bounds]
impl<To: OutputSize> Upsample<To> {
    /// A layer of the mode `Nearest`.
    pub fn new(to: To) -> Self {
        Self { to: Shown(to), options: Shown::default() }
    }

    /// Sets how a pixel is computed from those around it.
    #[must_use]
    pub fn mode(self, mode: InterpolateMode) -> Self {
        Self { options: Shown(self.options.0.mode(mode)), ..self }
    }

    /// Sets [`InterpolateOptions::align_corners`].
    #[must_use]
    pub fn align_corners(self, align_corners: bool) -> Self {
        Self { options: Shown(self.options.0.align_corners(align_corners)), ..self }
    }

    /// Sets [`InterpolateOptions::recompute_scale_factor`].
    #[must_use]
    pub fn recompute_scale_factor(self, recompute_scale_factor: bool) -> Self {
        Self { options: Shown(self.options.0.recompute_scale_factor(recompute_scale_factor)), ..self }
    }

    /// Resizes the one to three spatial axes of `[batch, channels, ..]`.
    #[track_caller]
    pub fn forward<S: Shape + Resize<To, Out = R>, T: Pixel, R: Shape>(&self, x: &Tensor<S, T>) -> Tensor<R, T> {
        x.interpolate(self.to.0, self.options.0)
    }
}

/// Moves channels into pixels with [`pixel_shuffle`](Tensor::pixel_shuffle).
///
/// ```
/// use tenshape::{nn::PixelShuffle, prelude::*};
///
/// let _: Tensor<shape![1, 3, 15, 15]> = PixelShuffle::new(dim![3]).forward(&zeros![1, 27, 5, 5]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate)]
pub struct PixelShuffle<Factor: Dim> {
    upscale_factor: Factor,
}

#[brief_bounds]
impl<Factor: Dim> PixelShuffle<Factor> {
    /// A layer that multiplies the height and the width by this factor.
    pub fn new(upscale_factor: Factor) -> Self {
        Self { upscale_factor }
    }

    /// Shuffles `[.., channels, height, width]`.
    #[track_caller]
    pub fn forward<S: Shape + ShufflePixels<Factor, Out = R>, T: Element, R: Shape>(
        &self,
        x: &Tensor<S, T>,
    ) -> Tensor<R, T> {
        x.pixel_shuffle(self.upscale_factor)
    }
}

/// Moves pixels into channels with [`pixel_unshuffle`](Tensor::pixel_unshuffle).
///
/// ```
/// use tenshape::{nn::PixelUnshuffle, prelude::*};
///
/// let _: Tensor<shape![1, 27, 5, 5]> = PixelUnshuffle::new(dim![3]).forward(&zeros![1, 3, 15, 15]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate)]
pub struct PixelUnshuffle<Factor: Dim> {
    downscale_factor: Factor,
}

#[brief_bounds]
impl<Factor: Dim> PixelUnshuffle<Factor> {
    /// A layer that divides the height and the width by this factor.
    pub fn new(downscale_factor: Factor) -> Self {
        Self { downscale_factor }
    }

    /// Unshuffles `[.., channels, height, width]`.
    #[track_caller]
    pub fn forward<S: Shape + UnshufflePixels<Factor, Out = R>, T: Element, R: Shape>(
        &self,
        x: &Tensor<S, T>,
    ) -> Tensor<R, T> {
        x.pixel_unshuffle(self.downscale_factor)
    }
}
