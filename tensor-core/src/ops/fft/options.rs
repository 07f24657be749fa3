//! The options of the transforms.

use crate::ops::PadMode;
use std::marker::PhantomData;

/// How a transform of `n` points and its inverse are scaled, so that one undoes the other.
///
/// ```
/// use tenshape::{fft::{self, Norm}, prelude::*};
///
/// let magnitudes = |norm| fft::rfft_using(&ones![4], None, axes![0], norm).abs();
/// assert_eq!(magnitudes(Norm::Backward), tensor![4.0, 0.0, 0.0]);
/// assert_eq!(magnitudes(Norm::Forward), tensor![1.0, 0.0, 0.0]);
/// assert_eq!(magnitudes(Norm::Ortho), tensor![2.0, 0.0, 0.0]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Norm {
    /// The inverse divides by `n`.
    #[default]
    Backward,
    /// The forward transform divides by `n`.
    Forward,
    /// Both divide by `√n`, and so keep the norm of a signal.
    Ortho,
}

impl Norm {
    pub(super) fn scale(self, points: f64, is_inverse: bool) -> f64 {
        match (self, is_inverse) {
            (Self::Ortho, _) => points.sqrt().recip(),
            (Self::Backward, true) | (Self::Forward, false) => points.recip(),
            _ => 1.0,
        }
    }
}

/// An option of [`StftOptions`] whose value is in its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FixedFlag<const VALUE: bool>;

/// The options of [`stft_using`](crate::fft::stft_using) and [`istft_using`](crate::fft::istft_using). They start as
/// PyTorch's defaults.
///
/// The type records the two that change the result's sizes. If one is set from a `bool`, that size is a `usize`.
///
/// ```
/// use tenshape::{Complex, fft::{self, StftOptions}, prelude::*};
///
/// let (x, window) = (randn![100], ones![16]);
/// let _: Tensor<shape![9, 22], Complex<f32>> =
///     fft::stft_using(&x, dim![16], dim![4], &window, StftOptions::new().uncentered());
/// let _: Tensor<shape![9, usize], Complex<f32>> =
///     fft::stft_using(&x, dim![16], dim![4], &window, StftOptions::new().center(false));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct StftOptions<Center = FixedFlag<true>, Onesided = FixedFlag<true>> {
    pub(super) center: bool,
    pub(super) pad_mode: PadMode,
    pub(super) normalized: bool,
    /// `None` leaves it to the input.
    pub(super) onesided: Option<bool>,
    flags: PhantomData<(Center, Onesided)>,
}

impl Default for StftOptions {
    fn default() -> Self {
        Self { center: true, pad_mode: PadMode::Reflect, normalized: false, onesided: None, flags: PhantomData }
    }
}

impl StftOptions {
    /// Centred frames, padding by reflection, no scaling, and one-sided spectra.
    pub fn new() -> Self {
        Self::default()
    }
}

impl<Center, Onesided> StftOptions<Center, Onesided> {
    /// Whether both ends are padded by `n_fft / 2`, so that frame `t` is centred on sample `t * hop_length`.
    pub fn center(self, center: bool) -> StftOptions<bool, Onesided> {
        Self { center, ..self }.retyped()
    }

    /// `center(false)`, in the type.
    pub fn uncentered(self) -> StftOptions<FixedFlag<false>, Onesided> {
        self.center(false).retyped()
    }

    /// What that padding holds.
    pub fn pad_mode(self, pad_mode: PadMode) -> Self {
        Self { pad_mode, ..self }
    }

    /// Whether the spectra are divided by `√n_fft`.
    pub fn normalized(self, normalized: bool) -> Self {
        Self { normalized, ..self }
    }

    /// Whether a spectrum has only its first `n_fft / 2 + 1` bins. That of a complex signal cannot.
    pub fn onesided(self, onesided: bool) -> StftOptions<Center, bool> {
        Self { onesided: Some(onesided), ..self }.retyped()
    }

    /// `onesided(false)`, in the type.
    pub fn twosided(self) -> StftOptions<Center, FixedFlag<false>> {
        self.onesided(false).retyped()
    }

    pub(super) fn retyped<C, O>(self) -> StftOptions<C, O> {
        let Self { center, pad_mode, normalized, onesided, .. } = self;
        StftOptions { center, pad_mode, normalized, onesided, flags: PhantomData }
    }

    pub(super) fn norm(&self) -> Norm {
        if self.normalized { Norm::Ortho } else { Norm::Backward }
    }
}
