//! The frequency of each bin, and the shifts that put the bins in order of it.

use tenshape_macros::brief_bounds;

use crate::{
    Device, Dim, DynTensor, Element, Float, Tensor,
    shape::{AxisList, CutAxis, HasAxes, RealBins},
};

/// The frequency of each bin of the [`fft`](super::fft) of `n` samples that are `d` apart, on the CPU.
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// assert_eq!(fft::fftfreq::<_, f32>(dim![4], 0.25), tensor![0.0, 1.0, -2.0, -1.0]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn fftfreq<N: Dim, T: Float>(n: N, d: f64) -> Tensor<(N,), T> {
    Tensor::from_op(DynTensor::fftfreq(n.size(), d, T::DTYPE, Device::Cpu))
}

/// The frequency of each bin of the [`rfft`](super::rfft) of `n` samples that are `d` apart, on the CPU.
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// let hertz: Tensor<shape![3]> = fft::rfftfreq(dim![4], 1.0 / 8000.0);
/// assert_eq!(hertz, tensor![0.0, 2000.0, 4000.0]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn rfftfreq<N: Dim, T: Float>(n: N, d: f64) -> Tensor<(RealBins<N>,), T> {
    Tensor::from_op(DynTensor::rfftfreq(n.size(), d, T::DTYPE, Device::Cpu))
}

/// Moves the bin of frequency 0 to the middle of every axis, so that the frequencies rise.
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// assert_eq!(fft::fftshift(&tensor![0, 1, 2, -2, -1]), tensor![-2, -1, 0, 1, 2]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn fftshift<S: CutAxis<-1>, T: Element>(input: &Tensor<S, T>) -> Tensor<S, T> {
    Tensor::from_op(input.as_dyn().fftshift(None))
}

/// The inverse of [`fftshift`], from which it differs for an odd size.
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// assert_eq!(fft::ifftshift(&tensor![-2, -1, 0, 1, 2]), tensor![0, 1, 2, -2, -1]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn ifftshift<S: CutAxis<-1>, T: Element>(input: &Tensor<S, T>) -> Tensor<S, T> {
    Tensor::from_op(input.as_dyn().ifftshift(None))
}

/// [`fftshift`] along some [`axes!`](crate::axes).
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// assert_eq!(fft::fftshift_dims(&tensor![[1, 2], [3, 4]], axes![1]), tensor![[2, 1], [4, 3]]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn fftshift_dims<S: HasAxes<A>, T: Element, A>(input: &Tensor<S, T>, _dim: A) -> Tensor<S, T> {
    Tensor::from_op(input.as_dyn().fftshift(Some(S::Axes::DIMS)))
}

/// The inverse of [`fftshift_dims`].
#[brief_bounds]
#[track_caller]
pub fn ifftshift_dims<S: HasAxes<A>, T: Element, A>(input: &Tensor<S, T>, _dim: A) -> Tensor<S, T> {
    Tensor::from_op(input.as_dyn().ifftshift(Some(S::Axes::DIMS)))
}
