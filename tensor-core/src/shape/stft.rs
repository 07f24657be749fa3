//! The shape rules of the short-time Fourier transform.

use super::{
    Dim, One, Shape,
    fft::{Halved, RealBins, Two},
};
use crate::{ops::fft::FixedFlag, seal::Seal};

/// The shape is `[.., samples]`, with room for one more axis, as [`stft`](crate::fft::stft) requires.
#[diagnostic::on_unimplemented(
    message = "cannot cut signals of shape `{Self}` into frames",
    label = "signals have the shape `[.., samples]`, with 1 to 7 axes"
)]
pub trait Signals: Shape {
    /// The last size.
    type Samples: Dim;
    /// The shape with `Bins` and `Frames` in place of the samples.
    type Framed<Bins: Dim, Frames: Dim>: Spectrograms<Bins = Bins, Frames = Frames>;
}

/// The shape is `[.., bins, frames]`, as [`istft`](crate::fft::istft) requires.
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` is not that of a spectrogram",
    label = "spectrograms have the shape `[.., bins, frames]`"
)]
pub trait Spectrograms: Shape {
    /// The size before the last.
    type Bins: Dim;
    /// The last size.
    type Frames: Dim;
    /// The shape with `Samples` in place of those two.
    type Joined<Samples: Dim>: Signals<Samples = Samples>;
}

macro_rules! framed_shapes {
    ($($leading:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($leading: Dim,)* Samples: Dim> Signals for ($($leading,)* Samples,) {
            type Samples = Samples;
            type Framed<Bins: Dim, Frames: Dim> = ($($leading,)* Bins, Frames);
        }

        #[diagnostic::do_not_recommend]
        impl<$($leading: Dim,)* Bins: Dim, Frames: Dim> Spectrograms for ($($leading,)* Bins, Frames) {
            type Bins = Bins;
            type Frames = Frames;
            type Joined<Samples: Dim> = ($($leading,)* Samples,);
        }

        framed_shapes!(@shorter $($leading)*);
    };
    (@shorter) => {};
    (@shorter $first:ident $($rest:ident)*) => { framed_shapes!($($rest)*); };
}

framed_shapes!(A B C D E F);

/// An option of [`StftOptions`](crate::fft::StftOptions) that changes a size: a `bool`, or a [`FixedFlag`]. The trait is
/// sealed.
pub trait Flag: Copy {
    /// `Yes` or `No`, or `usize` if only run time can tell.
    type Select<Yes: Dim, No: Dim>: Dim;
    #[doc(hidden)]
    const VALUE: (Option<bool>, Seal);
}

macro_rules! flags {
    ($($Flag:ty: $value:expr => $Selected:ty;)*) => {$(
        impl Flag for $Flag {
            type Select<Yes: Dim, No: Dim> = $Selected;
            const VALUE: (Option<bool>, Seal) = ($value, Seal);
        }
    )*};
}

flags! {
    FixedFlag<true>: Some(true) => Yes;
    FixedFlag<false>: Some(false) => No;
    bool: None => usize;
}

/// The samples of a frame of `N` that the padding does not make up for.
type Unpadded<N, Center> = <Center as Flag>::Select<<N as Dim>::Minus<<Halved<N> as Dim>::Times<Two>>, N>;
/// The frames of `N`, `Hop` apart, in a signal of `Samples`.
pub type FrameCount<Samples, N, Hop, Center> =
    <<<Samples as Dim>::Minus<Unpadded<N, Center>> as Dim>::FloorDividedBy<Hop> as Dim>::Plus<One>;
/// The fewest samples that give so many `Frames`.
pub type SampleCount<Frames, N, Hop, Center> =
    <<<Frames as Dim>::Minus<One> as Dim>::Times<Hop> as Dim>::Plus<Unpadded<N, Center>>;
pub type BinCount<N, Onesided> = <Onesided as Flag>::Select<RealBins<N>, N>;
