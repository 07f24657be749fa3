//! The transforms along two axes, and along any number.

use std::convert::Infallible;
use tenshape_macros::brief_bounds;

use super::{Norm, assertions::assert_has_points};
use crate::{
    Complex, ComplexPart, Dim, DynTensor, Element, Shape, Tensor,
    ops::fft::Transform,
    seal::Seal,
    shape::{Axis, CutAxis, Lengths, RealBins, Sizes, TransformAxes, TwoAxes},
};

type LastTwo = (Axis<-2>, Axis<-1>);

#[track_caller]
fn transformed<S: Shape, T: Element>(
    name: &'static str,
    transform: Transform,
    input: &DynTensor,
    s: Option<impl AsRef<[usize]>>,
    dims: Option<&[isize]>,
    norm: Norm,
) -> Tensor<S, T> {
    Tensor::verified(name, input.transformed(name, transform, s.as_ref().map(AsRef::as_ref), dims, norm))
}

/// Declares the forms with all the options. `$Signal` and `$Result` name those shapes in [`TransformAxes`].
macro_rules! using {
    ($(
        $(#[$doc:meta])*
        $using:ident = $op:literal $Transform:ident[$($T:ident)?]($In:ty) -> $Out:ty, $Signal:ident => $Result:ident
        $(, $FIRST:ident $SECOND:ident)?;
    )*) => {$(
        $(#[$doc])*
        #[brief_bounds]
        #[track_caller]
        pub fn $using<S, $($T,)? P, N, A, Out $(, const $FIRST: isize, const $SECOND: isize)?>(
            input: &Tensor<S, $In>,
            s: N,
            _dim: A,
            norm: Norm,
        ) -> Tensor<Out, $Out>
        where
            S: $(TwoAxes<A, $FIRST, $SECOND> +)? TransformAxes<A, N, $Result = Out>,
            $($T: Element<Real = P>,)?
            P: ComplexPart,
            Out: Shape,
        {
            const { assert_has_points(<S::$Signal>::KINDS, S::DIMS) };
            transformed($op, Transform::$Transform, input.as_dyn(), S::lengths(s, Seal), Some(S::DIMS), norm)
        }
    )*};
}

/// [`fft`](super::fft) along the last two axes.
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// assert_eq!(fft::fft2(&tensor![[1.0, 2.0], [3.0, 4.0]]).real(), tensor![[10.0, -2.0], [-4.0, 0.0]]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn fft2<S: CutAxis<-2>, T: Element<Real = P>, P: ComplexPart>(input: &Tensor<S, T>) -> Tensor<S, Complex<P>> {
    const { assert_has_points(S::KINDS, &[-2, -1]) };
    Tensor::from_op(input.as_dyn().fft2(None, [-2, -1], Norm::Backward))
}

/// The inverse of [`fft2`].
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// assert_eq!(fft::ifft2(&tensor![[10.0, -2.0], [-4.0, 0.0]]).real(), tensor![[1.0, 2.0], [3.0, 4.0]]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn ifft2<S: CutAxis<-2>, T: Element<Real = P>, P: ComplexPart>(input: &Tensor<S, T>) -> Tensor<S, Complex<P>> {
    const { assert_has_points(S::KINDS, &[-2, -1]) };
    Tensor::from_op(input.as_dyn().ifft2(None, [-2, -1], Norm::Backward))
}

/// [`fft2`] of a real signal. As for [`rfft`](super::rfft), the last axis keeps `floor(n / 2) + 1` bins.
///
/// ```
/// # use tenshape::{Complex, fft, prelude::*};
/// let _: Tensor<shape![3, 32, 17], Complex<f32>> = fft::rfft2(&randn![3, 32, 32]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn rfft2<S, P: ComplexPart, Out: Shape>(input: &Tensor<S, P>) -> Tensor<Out, Complex<P>>
where
    S: TransformAxes<LastTwo, Option<Infallible>, Spectrum = Out>,
{
    const { assert_has_points(S::KINDS, &[-2, -1]) };
    Tensor::from_op(input.as_dyn().rfft2(None, [-2, -1], Norm::Backward))
}

/// The inverse of [`rfft2`], with the sizes `s`. With `None`, the last is even, as for [`irfft`](super::irfft).
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// let image = randn![3, 6, 7];
/// approx::assert_abs_diff_eq!(fft::irfft2(&fft::rfft2(&image), size![6, 7]), image, epsilon = 1e-5);
/// ```
#[brief_bounds]
#[track_caller]
pub fn irfft2<S, T: Element<Real = P>, P: ComplexPart, N, Out: Shape>(input: &Tensor<S, T>, s: N) -> Tensor<Out, P>
where
    S: TransformAxes<LastTwo, N, Signal = Out>,
{
    const { assert_has_points(Out::KINDS, &[-2, -1]) };
    transformed("irfft2", Transform::Irfft, input.as_dyn(), S::lengths(s, Seal), Some(&[-2, -1]), Norm::Backward)
}

/// [`fft`](super::fft) along every axis.
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// assert_eq!(fft::fftn(&ones![2, 2, 2]).abs().sum().item(), 8.0);
/// ```
#[brief_bounds]
#[track_caller]
pub fn fftn<S: Shape, T: Element<Real = P>, P: ComplexPart>(input: &Tensor<S, T>) -> Tensor<S, Complex<P>> {
    const { assert_has_points(S::KINDS, every_dim(S::RANK)) };
    Tensor::from_op(input.as_dyn().fftn(None, None, Norm::Backward))
}

/// The inverse of [`fftn`].
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// assert_eq!(fft::ifftn(&fft::fftn(&ones![2, 2, 2])).real(), ones![2, 2, 2]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn ifftn<S: Shape, T: Element<Real = P>, P: ComplexPart>(input: &Tensor<S, T>) -> Tensor<S, Complex<P>> {
    const { assert_has_points(S::KINDS, every_dim(S::RANK)) };
    Tensor::from_op(input.as_dyn().ifftn(None, None, Norm::Backward))
}

/// [`fftn`] of a real signal. As for [`rfft`](super::rfft), the last axis keeps `floor(n / 2) + 1` bins.
///
/// ```
/// # use tenshape::{Complex, fft, prelude::*};
/// let _: Tensor<shape![8, 8, 5], Complex<f32>> = fft::rfftn(&randn![8, 8, 8]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn rfftn<S, P: ComplexPart, N: Dim, Out: Shape>(input: &Tensor<S, P>) -> Tensor<Out, Complex<P>>
where
    S: CutAxis<-1, Size = N, With<RealBins<N>> = Out>,
{
    const { assert_has_points(S::KINDS, every_dim(S::RANK)) };
    Tensor::from_op(input.as_dyn().rfftn(None, None, Norm::Backward))
}

/// The inverse of [`rfftn`], along as many of the last axes as `s` has sizes, or with `None`, along all.
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// let volume = randn![3, 4, 5];
/// approx::assert_abs_diff_eq!(fft::irfftn(&fft::rfftn(&volume), volume.shape()), volume, epsilon = 1e-5);
/// ```
#[brief_bounds]
#[track_caller]
pub fn irfftn<S, T: Element<Real = P>, P: ComplexPart, N, A, Out: Shape>(input: &Tensor<S, T>, s: N) -> Tensor<Out, P>
where
    S: TransformAxes<A, N, Signal = Out>,
    N: Lengths<LastAxes = A>,
{
    const { assert_has_points(Out::KINDS, S::DIMS) };
    transformed("irfftn", Transform::Irfft, input.as_dyn(), S::lengths(s, Seal), None, Norm::Backward)
}

const fn every_dim(rank: usize) -> &'static [isize] {
    [0, 1, 2, 3, 4, 5, 6, 7].split_at(rank).0
}

using! {
    /// [`fft2`] along two [`axes!`](crate::axes), which are first cut or padded with zeros to `s`, unless that is `None`.
    ///
    /// ```
    /// # use tenshape::{Complex, fft::{self, Norm}, prelude::*};
    /// dims!(Height, Width);
    /// let image = randn![Height(6), Width(5), 3];
    /// let _: Tensor<shape![8, 8, 3], Complex<f32>> =
    ///     fft::fft2_using(&image, size![8, 8], axes![Height, Width], Norm::Ortho);
    /// ```
    fft2_using = "fft2" Fft[T](T) -> Complex<P>, Resized => Resized, FIRST SECOND;
    /// [`ifft2`], with the arguments of [`fft2_using`].
    ifft2_using = "ifft2" Ifft[T](T) -> Complex<P>, Resized => Resized, FIRST SECOND;
    /// [`rfft2`], with the arguments of [`fft2_using`]. The second of the axes is halved.
    rfft2_using = "rfft2" Rfft[](P) -> Complex<P>, Resized => Spectrum, FIRST SECOND;
    /// [`irfft2`], along two [`axes!`](crate::axes), and scaled as `norm` says.
    irfft2_using = "irfft2" Irfft[T](T) -> P, Signal => Signal, FIRST SECOND;
    /// [`fftn`] along some [`axes!`](crate::axes), which are first cut or padded with zeros to `s`, unless that is `None`.
    ///
    /// ```
    /// # use tenshape::{Complex, fft::{self, Norm}, prelude::*};
    /// let _: Tensor<shape![2, 4, 4, 4], Complex<f32>> =
    ///     fft::fftn_using(&randn![2, 3, 4, 5], size![4, 4, 4], axes![1, 2, 3], Norm::Forward);
    /// ```
    fftn_using = "fftn" Fft[T](T) -> Complex<P>, Resized => Resized;
    /// [`ifftn`], with the arguments of [`fftn_using`].
    ifftn_using = "ifftn" Ifft[T](T) -> Complex<P>, Resized => Resized;
    /// [`rfftn`], with the arguments of [`fftn_using`]. The last of the axes is halved.
    rfftn_using = "rfftn" Rfft[](P) -> Complex<P>, Resized => Spectrum;
    /// [`irfftn`], along some [`axes!`](crate::axes), and scaled as `norm` says.
    irfftn_using = "irfftn" Irfft[T](T) -> P, Signal => Signal;
}
