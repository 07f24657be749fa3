//! The transforms along one axis.

use tenshape_macros::brief_bounds;

use super::{Norm, assertions::assert_has_points};
use crate::{
    Complex, ComplexPart, Dim, Element, Shape, Tensor,
    seal::Seal,
    shape::{CutAxis, EvenSamples, Length, OneAxis, RealBins, Sizes},
};

/// Declares the forms with all the options. The axis has the size `Size`, and the signal has `Points`, which is `n` or else
/// `$Default`. `$Result` is the result's size.
macro_rules! using {
    ($($(#[$doc:meta])* $using:ident = $op:ident[$($T:ident)?]($In:ty) -> $Out:ty, $Default:ty => $Result:ty;)*) => {$(
        $(#[$doc])*
        #[brief_bounds]
        #[track_caller]
        pub fn $using<S, $($T: Element<Real = P>,)? P: ComplexPart, N, A, Size, Points, Out, const DIM: isize>(
            input: &Tensor<S, $In>,
            n: N,
            _dim: A,
            norm: Norm,
        ) -> Tensor<Out, $Out>
        where
            S: OneAxis<A, DIM> + CutAxis<DIM, Size = Size, With<$Result> = Out>,
            N: Length<Or<$Default> = Points>,
            Size: Dim,
            Points: Dim,
            Out: Shape,
        {
            const { assert_has_points(<S::With<Points>>::KINDS, &[DIM]) };
            Tensor::verified(stringify!($op), input.as_dyn().$op(n.given(Seal), DIM, norm))
        }
    )*};
}

/// The discrete Fourier transform of real or complex signals, along the last axis.
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// let spectrum = fft::fft(&tensor![0.0, 1.0, 2.0, 3.0]);
/// assert_eq!(spectrum.view_as_real(), tensor![[6.0, 0.0], [-2.0, 2.0], [-2.0, 0.0], [-2.0, -2.0]]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn fft<S: CutAxis<-1>, T: Element<Real = P>, P: ComplexPart>(input: &Tensor<S, T>) -> Tensor<S, Complex<P>> {
    const { assert_has_points(S::KINDS, &[-1]) };
    Tensor::from_op(input.as_dyn().fft(None, -1, Norm::Backward))
}

/// The inverse of [`fft`].
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// assert_eq!(fft::ifft(&tensor![4.0, 0.0, 0.0, 0.0]).real(), ones![4]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn ifft<S: CutAxis<-1>, T: Element<Real = P>, P: ComplexPart>(input: &Tensor<S, T>) -> Tensor<S, Complex<P>> {
    const { assert_has_points(S::KINDS, &[-1]) };
    Tensor::from_op(input.as_dyn().ifft(None, -1, Norm::Backward))
}

/// The first `floor(n / 2) + 1` bins of the [`fft`] of `n` real samples. The others are their conjugates.
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// fn power<N: Dim>(x: &Tensor<shape![N]>) -> Tensor<shape![floor(N / 2) + 1]> {
///     fft::rfft(x).abs().square()
/// }
///
/// assert_eq!(power(&tensor![1.0, 0.0, -1.0, 0.0]), tensor![0.0, 4.0, 0.0]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn rfft<S, P: ComplexPart, N: Dim, Out: Shape>(input: &Tensor<S, P>) -> Tensor<Out, Complex<P>>
where
    S: CutAxis<-1, Size = N, With<RealBins<N>> = Out>,
{
    const { assert_has_points(S::KINDS, &[-1]) };
    Tensor::from_op(input.as_dyn().rfft(None, -1, Norm::Backward))
}

/// The inverse of [`rfft`], as `n` real samples.
///
/// Two lengths give the same number of bins, so pass the signal's. With `None`, `m` bins give the even one, `2 * (m - 1)`.
/// The input is first cut or padded with zeros to `floor(n / 2) + 1` bins. The imaginary parts that a real signal cannot
/// have, at frequency 0 and at the Nyquist frequency, are ignored.
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// let spectrum = fft::rfft(&ones![5]);
/// approx::assert_abs_diff_eq!(fft::irfft(&spectrum, dim![5]), ones![5], epsilon = 1e-6);
/// let _: Tensor<shape![4]> = fft::irfft(&spectrum, None);
/// ```
#[brief_bounds]
#[track_caller]
pub fn irfft<S, T: Element<Real = P>, P: ComplexPart, N, Bins: Dim, Points: Dim, Out: Shape>(
    input: &Tensor<S, T>,
    n: N,
) -> Tensor<Out, P>
where
    S: CutAxis<-1, Size = Bins, With<Points> = Out>,
    N: Length<Or<EvenSamples<Bins>> = Points>,
{
    const { assert_has_points(Out::KINDS, &[-1]) };
    Tensor::verified("irfft", input.as_dyn().irfft(n.given(Seal), -1, Norm::Backward))
}

/// The `n` real bins of a signal with Hermitian symmetry, of which `input` is the first half. `n` is as for [`irfft`].
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// assert_eq!(fft::hfft(&tensor![0.0, 1.0, 0.0], dim![4]), tensor![2.0, 0.0, -2.0, 0.0]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn hfft<S, T: Element<Real = P>, P: ComplexPart, N, Bins: Dim, Points: Dim, Out: Shape>(
    input: &Tensor<S, T>,
    n: N,
) -> Tensor<Out, P>
where
    S: CutAxis<-1, Size = Bins, With<Points> = Out>,
    N: Length<Or<EvenSamples<Bins>> = Points>,
{
    const { assert_has_points(Out::KINDS, &[-1]) };
    Tensor::verified("hfft", input.as_dyn().hfft(n.given(Seal), -1, Norm::Backward))
}

/// The inverse of [`hfft`].
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// assert_eq!(fft::ihfft(&tensor![2.0, 0.0, -2.0, 0.0]).real(), tensor![0.0, 1.0, 0.0]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn ihfft<S, P: ComplexPart, N: Dim, Out: Shape>(input: &Tensor<S, P>) -> Tensor<Out, Complex<P>>
where
    S: CutAxis<-1, Size = N, With<RealBins<N>> = Out>,
{
    const { assert_has_points(S::KINDS, &[-1]) };
    Tensor::from_op(input.as_dyn().ihfft(None, -1, Norm::Backward))
}

using! {
    /// [`fft`] along one of [`axes!`](crate::axes), which is first cut or padded with zeros to `n`, unless that is `None`.
    ///
    /// ```
    /// # use tenshape::{Complex, fft::{self, Norm}, prelude::*};
    /// dims!(Time);
    /// let x = randn![Time(100), 3];
    /// let _: Tensor<shape![128, 3], Complex<f32>> = fft::fft_using(&x, dim![128], axes![Time], Norm::Ortho);
    /// let _: Tensor<shape![Time, 3], Complex<f32>> = fft::fft_using(&x, None, axes![0], Norm::Backward);
    /// ```
    fft_using = fft[T](T) -> Complex<P>, Size => Points;
    /// [`ifft`], with the arguments of [`fft_using`].
    ifft_using = ifft[T](T) -> Complex<P>, Size => Points;
    /// [`rfft`], with the arguments of [`fft_using`].
    rfft_using = rfft[](P) -> Complex<P>, Size => RealBins<Points>;
    /// [`irfft`], along one of [`axes!`](crate::axes), and scaled as `norm` says.
    irfft_using = irfft[T](T) -> P, EvenSamples<Size> => Points;
    /// [`hfft`], along one of [`axes!`](crate::axes), and scaled as `norm` says.
    hfft_using = hfft[T](T) -> P, EvenSamples<Size> => Points;
    /// [`ihfft`], with the arguments of [`fft_using`].
    ihfft_using = ihfft[](P) -> Complex<P>, Size => RealBins<Points>;
}
