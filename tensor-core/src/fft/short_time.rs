//! The short-time Fourier transform and its inverse.

use tenshape_macros::brief_bounds;

use super::{
    StftOptions,
    assertions::{assert_has_sides, assert_invertible, assert_window_fits},
};
use crate::{
    Complex, ComplexPart, Dim, Element, Shape, Tensor,
    ops::fft::FixedFlag,
    seal::Seal,
    shape::{BinCount, Flag, FrameCount, Length, RealBins, SampleCount, Signals, Size, Spectrograms},
};

type On = FixedFlag<true>;

/// The short-time Fourier transform: the [`rfft`](super::rfft) of frames of `n_fft` samples, `hop_length` apart.
///
/// It takes `[.., samples]` to `[.., bins, frames]`. Both ends are first padded by reflection, so that frame `t` is centred
/// on sample `t * hop_length`, and there are `floor((samples - n_fft % 2) / hop_length) + 1` frames. Each is multiplied by
/// `window`, which is centred in it if it is shorter.
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// dims!(Batch);
/// let audio = randn![Batch(2), 1600];
/// let spectra = fft::stft(&audio, dim![400], dim![160], &fft::hann_window(dim![400]));
/// let _: Tensor<shape![Batch, 201, 11]> = spectra.abs();
/// ```
#[brief_bounds]
#[track_caller]
pub fn stft<S, P: ComplexPart, N: Dim, Hop: Dim, W: Dim, Samples: Dim, Out: Shape>(
    input: &Tensor<S, P>,
    n_fft: N,
    hop_length: Hop,
    window: &Tensor<(W,), P>,
) -> Tensor<Out, Complex<P>>
where
    S: Signals<Samples = Samples, Framed<RealBins<N>, FrameCount<Samples, N, Hop, On>> = Out>,
{
    const { assert_window_fits(W::KIND, N::KIND) };
    let (hop, window) = (Some(hop_length.size()), Some(window.as_dyn()));
    Tensor::verified("stft", input.as_dyn().stft(n_fft.size(), hop, None, window, StftOptions::new()))
}

/// [`stft`], with PyTorch's other options. A complex signal needs [`twosided`](StftOptions::twosided).
///
/// ```
/// # use tenshape::{Complex, fft::{self, StftOptions}, prelude::*};
/// let options = StftOptions::new().uncentered().twosided().normalized(true);
/// let spectra: Tensor<shape![4, 3], Complex<f32>> = fft::stft_using(&ones![8], dim![4], dim![2], &ones![4], options);
/// assert_eq!(spectra.real().select::<0>(0), tensor![2.0, 2.0, 2.0]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn stft_using<
    S,
    T,
    P: ComplexPart,
    N: Dim,
    Hop: Dim,
    W: Dim,
    Center: Flag,
    Onesided: Flag,
    Samples: Dim,
    Out: Shape,
>(
    input: &Tensor<S, T>,
    n_fft: N,
    hop_length: Hop,
    window: &Tensor<(W,), P>,
    options: StftOptions<Center, Onesided>,
) -> Tensor<Out, Complex<P>>
where
    S: Signals<Samples = Samples, Framed<BinCount<N, Onesided>, FrameCount<Samples, N, Hop, Center>> = Out>,
    T: Element<Real = P>,
{
    const {
        assert_window_fits(W::KIND, N::KIND);
        assert_has_sides(T::DTYPE.is_complex(), Onesided::VALUE.0);
    };
    let (hop, window) = (Some(hop_length.size()), Some(window.as_dyn()));
    Tensor::verified("stft", input.as_dyn().stft(n_fft.size(), hop, None, window, options))
}

/// The inverse of [`stft`]: the signal whose transform is nearest to `input`, by least squares.
///
/// Several lengths give the same number of frames, so pass the signal's as `length`, or `None` for the shortest. It
/// panics if the squares of the windows overlap and add up to 0 at any sample, since that one is lost.
///
/// ```
/// # use tenshape::{fft, prelude::*};
/// let (audio, window) = (randn![1000], fft::hann_window(dim![64]));
/// let spectra = fft::stft(&audio, dim![64], dim![16], &window);
/// approx::assert_abs_diff_eq!(fft::istft(&spectra, dim![64], dim![16], &window, dim![1000]), audio, epsilon = 1e-5);
/// let _: Tensor<shape![992]> = fft::istft(&spectra, dim![64], dim![16], &window, None);
/// ```
#[brief_bounds]
#[track_caller]
pub fn istft<S, P: ComplexPart, N: Dim, Hop: Dim, W: Dim, L, Frames: Dim, Samples: Dim, Out: Shape>(
    input: &Tensor<S, Complex<P>>,
    n_fft: N,
    hop_length: Hop,
    window: &Tensor<(W,), P>,
    length: L,
) -> Tensor<Out, P>
where
    S: Spectrograms<Frames = Frames, Joined<Samples> = Out>,
    L: Length<Or<SampleCount<Frames, N, Hop, On>> = Samples>,
{
    const {
        assert_window_fits(W::KIND, N::KIND);
        assert_invertible(<S::Bins>::KIND, <RealBins<N>>::KIND, W::KIND, Hop::KIND);
    };
    let (hop, window, length) = (Some(hop_length.size()), Some(window.as_dyn()), length.given(Seal));
    Tensor::verified("istft", input.as_dyn().istft(n_fft.size(), hop, None, window, StftOptions::new(), length))
}

/// Declares the inverses that take options. `$Bins` is the size that a spectrum must have.
macro_rules! inverses {
    ($($(#[$doc:meta])* $name:ident = $op:ident($Bins:ty) -> $Out:ty;)*) => {$(
        $(#[$doc])*
        #[brief_bounds]
        #[track_caller]
        pub fn $name<S, P: ComplexPart, N: Dim, Hop: Dim, W: Dim, Center: Flag, Onesided: Flag, L, Frames, Samples, Out>(
            input: &Tensor<S, Complex<P>>,
            n_fft: N,
            hop_length: Hop,
            window: &Tensor<(W,), P>,
            options: StftOptions<Center, Onesided>,
            length: L,
        ) -> Tensor<Out, $Out>
        where
            S: Spectrograms<Frames = Frames, Joined<Samples> = Out>,
            L: Length<Or<SampleCount<Frames, N, Hop, Center>> = Samples>,
            Frames: Dim,
            Samples: Dim,
            Out: Shape,
        {
            const {
                assert_window_fits(W::KIND, N::KIND);
                assert_invertible(<S::Bins>::KIND, <$Bins>::KIND, W::KIND, Hop::KIND);
            };
            let (hop, window, length) = (Some(hop_length.size()), Some(window.as_dyn()), length.given(Seal));
            Tensor::verified(stringify!($op), input.as_dyn().$op(n_fft.size(), hop, None, window, options, length))
        }
    )*};
}

inverses! {
    /// The inverse of [`stft_using`] for a real signal, as [`istft`] describes.
    istft_using = istft(BinCount<N, Onesided>) -> P;
    /// The inverse of [`stft_using`] for a complex signal, whose spectra are two-sided: PyTorch's `return_complex`.
    ///
    /// ```
    /// # use tenshape::{fft::{self, StftOptions}, prelude::*};
    /// let (signal, window, options) = (fft::fft(&randn![32]), ones![8], StftOptions::new().twosided());
    /// let spectra = fft::stft_using(&signal, dim![8], dim![4], &window, options);
    /// let restored = fft::istft_complex(&spectra, dim![8], dim![4], &window, options, None);
    /// assert!((restored - signal).abs().max().item() < 1e-4);
    /// ```
    istft_complex = istft_complex(N) -> Complex<P>;
}
