//! Resizing and warping images.

use std::fmt::Debug;

use tenshape_macros::brief_bounds;

use crate::{
    DynTensor, Element, Float, Result,
    device::GridSampleOptions,
    ops::nn::InterpolateOptions,
    seal::Seal,
    shape::{AffineGrid, Dim, Fixed, Resize, SampleAt, ScaleFactor, Shape, ShufflePixels, UnshufflePixels},
    tensor::Tensor,
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Resizes the one to three spatial axes of `[batch, channels, ..]`, to the sizes of a `size![..]` or by a
    /// [`ScaleFactor`]. It takes floats and `u8`. A channels-last input gives a channels-last result.
    ///
    /// `options` are an [`InterpolateMode`](crate::nn::InterpolateMode) or [`InterpolateOptions`].
    ///
    /// ```
    /// use tenshape::nn::{InterpolateMode::{Bilinear, Nearest}, InterpolateOptions, ScaleFactor};
    /// use tenshape::prelude::*;
    ///
    /// let photo = zeros![1, 3, 48, 64, dtype = u8];
    /// let smooth = InterpolateOptions::new().mode(Bilinear).antialias(true);
    /// let _: Tensor<shape![1, 3, 24, 24], u8> = photo.interpolate(size![24, 24], smooth);
    ///
    /// fn doubled<B: Dim, C: Dim, H: Dim>(x: &Tensor<shape![B, C, H, H]>) -> Tensor<shape![B, C, 2 * H, 2 * H]> {
    ///     x.interpolate(ScaleFactor(dim![2]), Nearest)
    /// }
    /// assert_eq!(doubled(&ones![1, 8, 5, 5]), ones![1, 8, 10, 10]);
    /// ```
    #[track_caller]
    pub fn interpolate<To: OutputSize, Out: Shape>(
        &self,
        to: To,
        options: impl Into<InterpolateOptions>,
    ) -> Tensor<Out, T>
    where
        S: Resize<To, Out = Out>,
        T: Pixel,
    {
        Tensor::verified("interpolate", to.resize(&self.untyped, options.into(), Seal))
    }

    /// Reads `[batch, channels, height, width]` at the points of `grid`, which is `[batch, rows, columns, 2]`. A point
    /// is `(x, y)`, and each runs from -1 to 1 across the image. A volume and its grid have one more axis, and points
    /// `(x, y, z)`. A point that has a NaN reads NaN. A channels-last input gives a channels-last result.
    ///
    /// `options` are a [`GridSampleMode`](crate::nn::GridSampleMode) or [`GridSampleOptions`].
    ///
    /// ```
    /// # use tenshape::{nn::GridSampleMode::Bilinear, prelude::*};
    /// let image = tensor![[[[1.0, 2.0], [3.0, 4.0]]]];
    /// let centre_and_top_right = tensor![[[[0.0, 0.0], [0.5, -0.5]]]];
    /// assert_eq!(image.grid_sample(&centre_and_top_right, Bilinear), tensor![[[[2.5, 2.0]]]]);
    /// ```
    #[track_caller]
    pub fn grid_sample<Grid: Shape, Out: Shape>(
        &self,
        grid: &Tensor<Grid, T>,
        options: impl Into<GridSampleOptions>,
    ) -> Tensor<Out, T>
    where
        S: SampleAt<Grid, Out = Out>,
        T: Float,
    {
        Tensor::verified("grid_sample", self.untyped.grid_sample(&grid.untyped, options.into()))
    }

    /// The grid for [`grid_sample`](Self::grid_sample) that applies these affine matrices, `[batch, 2, 3]` or
    /// `[batch, 3, 4]`, to the position of each pixel of an output of `size`. Give both the same `align_corners`.
    ///
    /// ```
    /// # use tenshape::{nn::GridSampleMode::Bilinear, prelude::*};
    /// let (image, mirror) = (tensor![[[[1.0, 2.0], [3.0, 4.0]]]], tensor![[[-1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]]);
    /// let grid: Tensor<shape![1, 2, 2, 2]> = mirror.affine_grid(image.shape(), false);
    /// assert_eq!(image.grid_sample(&grid, Bilinear), tensor![[[[2.0, 1.0], [4.0, 3.0]]]]);
    /// ```
    #[track_caller]
    pub fn affine_grid<Images: Shape, Out: Shape>(&self, size: Images, align_corners: bool) -> Tensor<Out, T>
    where
        S: AffineGrid<Images, Out = Out>,
        T: Float,
    {
        Tensor::verified("affine_grid", self.untyped.affine_grid(size.to_array().as_ref(), align_corners))
    }

    /// Turns `[.., C, H, W]` into `[.., C / (R * R), H * R, W * R]`: each run of `R * R` channels becomes a square of
    /// pixels.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[[1]], [[2]], [[3]], [[4]]].pixel_shuffle(dim![2]), tensor![[[1, 2], [3, 4]]]);
    /// ```
    #[track_caller]
    pub fn pixel_shuffle<R: Dim, Out: Shape>(&self, upscale_factor: R) -> Tensor<Out, T>
    where
        S: ShufflePixels<R, Out = Out>,
    {
        Tensor::verified("pixel_shuffle", self.untyped.pixel_shuffle(upscale_factor.size()))
    }

    /// Turns `[.., C, H, W]` into `[.., C * (R * R), H / R, W / R]`, which undoes
    /// [`pixel_shuffle`](Self::pixel_shuffle).
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[[1, 2], [3, 4]]].pixel_unshuffle(dim![2]), tensor![[[1]], [[2]], [[3]], [[4]]]);
    /// ```
    #[track_caller]
    pub fn pixel_unshuffle<R: Dim, Out: Shape>(&self, downscale_factor: R) -> Tensor<Out, T>
    where
        S: UnshufflePixels<R, Out = Out>,
    {
        Tensor::verified("pixel_unshuffle", self.untyped.pixel_unshuffle(downscale_factor.size()))
    }
}

/// An element type that [`interpolate`](Tensor::interpolate) takes: a float, or `u8`. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "cannot interpolate elements of `{Self}`",
    label = "expected floats or `u8`; convert with `to_dtype`"
)]
pub trait Pixel: Element {}

#[diagnostic::do_not_recommend]
impl<T: Float> Pixel for T {}

#[diagnostic::do_not_recommend]
impl Pixel for u8 {}

/// The size that [`interpolate`](Tensor::interpolate) gives: a `size![..]`, or a [`ScaleFactor`]. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "cannot use `{Self}` as the size of an interpolation",
    label = "expected `size![height, width]`, `ScaleFactor(dim![2])` or `ScaleFactor(1.5)`"
)]
pub trait OutputSize: Copy + Debug {
    #[doc(hidden)]
    fn resize(self, x: &DynTensor, options: InterpolateOptions, _: Seal) -> Result<DynTensor>;
}

macro_rules! output_sizes {
    ($([$($generics:tt)*] $To:ty $(where $bounded:ty)?: |$to:pat_param| $method:ident($argument:expr);)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> OutputSize for $To $(where $bounded: Dim)? {
            #[inline]
            fn resize(self, x: &DynTensor, options: InterpolateOptions, _: Seal) -> Result<DynTensor> {
                let $to = self;
                x.$method(&$argument, options)
            }
        }
    )*};
}

output_sizes! {
    [W: Dim] (W,): |(w,)| interpolate([w.size()]);
    [H: Dim, W: Dim] (H, W): |(h, w)| interpolate([h.size(), w.size()]);
    [D: Dim, H: Dim, W: Dim] (D, H, W): |(d, h, w)| interpolate([d.size(), h.size(), w.size()]);
    [] ScaleFactor<f64>: |ScaleFactor(factor)| interpolate_scaled([factor]);
    [const N: usize] ScaleFactor<[f64; N]>: |ScaleFactor(factors)| interpolate_scaled(factors);
    [const N: usize] ScaleFactor<Fixed<N>> where Fixed<N>: |_| interpolate_scaled([N as f64]);
    [W: Dim] ScaleFactor<(W,)>: |ScaleFactor((w,))| interpolate_scaled([w.size() as f64]);
    [H: Dim, W: Dim] ScaleFactor<(H, W)>: |ScaleFactor((h, w))| interpolate_scaled([h.size() as f64, w.size() as f64]);
    [D: Dim, H: Dim, W: Dim] ScaleFactor<(D, H, W)>:
        |ScaleFactor((d, h, w))| interpolate_scaled([d.size() as f64, h.size() as f64, w.size() as f64]);
}
