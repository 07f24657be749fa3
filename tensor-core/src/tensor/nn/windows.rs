//! The window arguments of convolution and pooling, given either as types or as run-time values.

use crate::{
    ops::nn::{ConvOptions, PoolOptions},
    seal::Seal,
    shape::{Fixed, Unknown, Window},
};

/// The stride, padding and dilation of a convolution over `AXES` axes. The trait is sealed.
///
/// With a [`Window`], or a tuple of one for each axis, the output sizes are known at compile time. [`ConvOptions`]
/// holds run-time values and supports groups, and gives `usize` output sizes.
#[diagnostic::on_unimplemented(
    message = "cannot use `{Self}` as the window of a convolution over {AXES} axes",
    label = "expected a `Window::<KERNEL, STRIDE, PADDING>`, a tuple with one for each axis, or `ConvOptions`"
)]
pub trait ConvWindow<const AXES: usize>: Copy {
    /// A tuple with the window of each axis.
    #[doc(hidden)]
    type Each;
    /// The kernel's sizes.
    #[doc(hidden)]
    type Kernel;
    /// The input channels for a weight with `In` channels. They are unknown if the groups are set at run time.
    #[doc(hidden)]
    type Channels<In>;
    /// The options, and the kernel's sizes if the type has them.
    #[doc(hidden)]
    fn untyped(self, _: Seal) -> (ConvOptions<AXES>, Option<[usize; AXES]>);
}

/// The kernel size, stride, padding and dilation of a 2-D pool. The trait is sealed.
///
/// With a [`Window`], or a pair of them, the output sizes are known at compile time. [`PoolOptions`] holds run-time
/// values, and gives `usize` output sizes.
#[diagnostic::on_unimplemented(
    message = "cannot use `{Self}` as the window of a pooling",
    label = "expected a `Window::<KERNEL, STRIDE, PADDING>`, a pair with one ceil mode, or `PoolOptions`"
)]
pub trait PoolWindow: Copy {
    /// A pair with the window of each axis.
    #[doc(hidden)]
    type Each;
    #[doc(hidden)]
    fn untyped(self, _: Seal) -> PoolOptions;
}

/// Implements `ConvWindow` for each number of axes. The brackets name each axis's const parameters.
macro_rules! conv_windows {
    ($($axes:literal: $([$k:ident $s:ident $p:ident $d:ident] $same:ty, $unknown:ty, $any:ty),+;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$(const $k: usize, const $s: usize, const $p: usize, const $d: usize),+> ConvWindow<$axes>
            for ($(Window<$k, $s, $p, $d>,)+)
        {
            type Each = Self;
            type Kernel = ($(Fixed<$k>,)+);
            type Channels<In> = In;

            fn untyped(self, _: Seal) -> (ConvOptions<$axes>, Option<[usize; $axes]>) {
                (ConvOptions::new().stride([$($s),+]).padding([$($p),+]).dilation([$($d),+]), Some([$($k),+]))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<const K: usize, const S: usize, const P: usize, const D: usize> ConvWindow<$axes> for Window<K, S, P, D> {
            type Each = ($($same,)+);
            type Kernel = <Self::Each as ConvWindow<$axes>>::Kernel;
            type Channels<In> = In;

            fn untyped(self, _: Seal) -> (ConvOptions<$axes>, Option<[usize; $axes]>) {
                ConvWindow::untyped(<($($same,)+)>::default(), Seal)
            }
        }

        #[diagnostic::do_not_recommend]
        impl ConvWindow<$axes> for ConvOptions<$axes> {
            type Each = ($($unknown,)+);
            type Kernel = ($($any,)+);
            type Channels<In> = usize;

            fn untyped(self, _: Seal) -> (Self, Option<[usize; $axes]>) {
                (self, None)
            }
        }
    )*};
}

conv_windows! {
    1: [K S P D] Self, Unknown, usize;
    2: [KH SH PH DH] Self, Unknown, usize, [KW SW PW DW] Self, Unknown, usize;
}

#[diagnostic::do_not_recommend]
impl<
    const KH: usize,
    const SH: usize,
    const PH: usize,
    const DH: usize,
    const KW: usize,
    const SW: usize,
    const PW: usize,
    const DW: usize,
    const CEIL: bool,
> PoolWindow for (Window<KH, SH, PH, DH, CEIL>, Window<KW, SW, PW, DW, CEIL>)
{
    type Each = Self;

    fn untyped(self, _: Seal) -> PoolOptions {
        PoolOptions::new([KH, KW]).stride([SH, SW]).padding([PH, PW]).dilation([DH, DW]).ceil_mode(CEIL)
    }
}

#[diagnostic::do_not_recommend]
impl<const K: usize, const S: usize, const P: usize, const D: usize, const CEIL: bool> PoolWindow
    for Window<K, S, P, D, CEIL>
{
    type Each = (Self, Self);

    fn untyped(self, _: Seal) -> PoolOptions {
        PoolWindow::untyped((self, self), Seal)
    }
}

#[diagnostic::do_not_recommend]
impl PoolWindow for PoolOptions {
    type Each = (Unknown, Unknown);

    fn untyped(self, _: Seal) -> Self {
        self
    }
}
