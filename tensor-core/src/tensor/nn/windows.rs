//! The window arguments of convolution and pooling, given either as types or as run-time values.

use crate::{
    ops::nn::{ConvOptions, ConvTransposeOptions, PoolOptions},
    seal::Seal,
    shape::{Dim, Fixed, Generic, TransposedWindow, Unknown, Window},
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
    type Channels<In: Dim>: Dim;
    /// The options, and the kernel's sizes if the type has them.
    #[doc(hidden)]
    fn untyped(self, _: Seal) -> (ConvOptions<AXES>, Option<[usize; AXES]>);
}

/// The stride, paddings and dilation of a transposed convolution over `AXES` axes. The trait is sealed.
///
/// With a [`TransposedWindow`], or a tuple of one for each axis, the output sizes are known at compile time.
/// [`ConvTransposeOptions`] holds run-time values and supports groups, and gives `usize` output sizes and channels.
#[diagnostic::on_unimplemented(
    message = "cannot use `{Self}` as the window of a transposed convolution over {AXES} axes",
    label = "expected a `TransposedWindow::<KERNEL, STRIDE, PADDING>`, a tuple of them, or `ConvTransposeOptions`"
)]
pub trait ConvTransposeWindow<const AXES: usize>: Copy {
    /// As in [`ConvWindow`], like the other items.
    #[doc(hidden)]
    type Each;
    #[doc(hidden)]
    type Kernel;
    #[doc(hidden)]
    type Channels<Out: Dim>: Dim;
    #[doc(hidden)]
    fn untyped(self, _: Seal) -> (ConvTransposeOptions<AXES>, Option<[usize; AXES]>);
}

/// The kernel size, stride, padding and dilation of a pool over `AXES` axes. The trait is sealed.
///
/// With a [`Window`], or a tuple of one for each axis, the output sizes are known at compile time. [`PoolOptions`]
/// holds run-time values, and gives `usize` output sizes.
#[diagnostic::on_unimplemented(
    message = "cannot use `{Self}` as the window of a pooling over {AXES} axes",
    label = "expected a `Window::<KERNEL, STRIDE, PADDING>`, a tuple of them with one ceil mode, or `PoolOptions`"
)]
pub trait PoolWindow<const AXES: usize = 2>: Copy {
    /// A tuple with the window of each axis.
    #[doc(hidden)]
    type Each;
    #[doc(hidden)]
    fn untyped(self, _: Seal) -> PoolOptions<AXES>;
}

macro_rules! generic_conv_windows {
    ($($Trait:ident, $Options:ident;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<W: $Trait<AXES>, const AXES: usize> $Trait<AXES> for Generic<W> {
            type Each = Generic<W::Each>;
            type Kernel = W::Kernel;
            type Channels<C: Dim> = W::Channels<C>;

            fn untyped(self, _: Seal) -> ($Options<AXES>, Option<[usize; AXES]>) {
                self.0.untyped(Seal)
            }
        }
    )*};
}

generic_conv_windows! {
    ConvWindow, ConvOptions;
    ConvTransposeWindow, ConvTransposeOptions;
}

#[diagnostic::do_not_recommend]
impl<W: PoolWindow<AXES>, const AXES: usize> PoolWindow<AXES> for Generic<W> {
    type Each = Generic<W::Each>;

    fn untyped(self, _: Seal) -> PoolOptions<AXES> {
        self.0.untyped(Seal)
    }
}

/// Implements the trait of one kind of convolution for a tuple of windows, for one window, and for the options.
macro_rules! conv_window {
    (
        $Trait:ident<$axes:literal>, $Options:ident, $Window:ident<$($own:ident),+>, $options:expr,
        $([$k:ident $($rest:ident)+] $same:ty, $unknown:ty, $any:ty),+
    ) => {
        #[diagnostic::do_not_recommend]
        impl<$(const $k: usize, $(const $rest: usize),+),+> $Trait<$axes> for ($($Window<$k, $($rest),+>,)+) {
            type Each = Self;
            type Kernel = ($(Fixed<$k>,)+);
            type Channels<C: Dim> = C;

            fn untyped(self, _: Seal) -> ($Options<$axes>, Option<[usize; $axes]>) {
                ($options, Some([$($k),+]))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$(const $own: usize),+> $Trait<$axes> for $Window<$($own),+> {
            type Each = ($($same,)+);
            type Kernel = <Self::Each as $Trait<$axes>>::Kernel;
            type Channels<C: Dim> = C;

            fn untyped(self, _: Seal) -> ($Options<$axes>, Option<[usize; $axes]>) {
                $Trait::untyped(<($($same,)+)>::default(), Seal)
            }
        }

        #[diagnostic::do_not_recommend]
        impl $Trait<$axes> for $Options<$axes> {
            type Each = ($($unknown,)+);
            type Kernel = ($($any,)+);
            type Channels<C: Dim> = usize;

            fn untyped(self, _: Seal) -> (Self, Option<[usize; $axes]>) {
                (self, None)
            }
        }
    };
}

/// Implements the three traits for each number of axes. The brackets name each axis's const parameters.
macro_rules! windows {
    ($($axes:literal: $([$k:ident $s:ident $p:ident $o:ident $d:ident] $same:ty, $unknown:ty),+;)*) => {$(
        conv_window!(
            ConvWindow<$axes>, ConvOptions, Window<K, S, P, D>,
            ConvOptions::new().stride([$($s),+]).padding([$($p),+]).dilation([$($d),+]),
            $([$k $s $p $d] $same, $unknown, usize),+
        );
        conv_window!(
            ConvTransposeWindow<$axes>, ConvTransposeOptions, TransposedWindow<K, S, P, O, D>,
            ConvTransposeOptions::new()
                .stride([$($s),+]).padding([$($p),+]).output_padding([$($o),+]).dilation([$($d),+]),
            $([$k $s $p $o $d] $same, $unknown, usize),+
        );

        #[diagnostic::do_not_recommend]
        impl<$(const $k: usize, const $s: usize, const $p: usize, const $d: usize,)+ const CEIL: bool> PoolWindow<$axes>
            for ($(Window<$k, $s, $p, $d, CEIL>,)+)
        {
            type Each = Self;

            fn untyped(self, _: Seal) -> PoolOptions<$axes> {
                PoolOptions::new([$($k),+]).stride([$($s),+]).padding([$($p),+]).dilation([$($d),+]).ceil_mode(CEIL)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<const K: usize, const S: usize, const P: usize, const D: usize, const CEIL: bool> PoolWindow<$axes>
            for Window<K, S, P, D, CEIL>
        {
            type Each = ($($same,)+);

            fn untyped(self, _: Seal) -> PoolOptions<$axes> {
                PoolWindow::untyped(<($($same,)+)>::default(), Seal)
            }
        }

        #[diagnostic::do_not_recommend]
        impl PoolWindow<$axes> for PoolOptions<$axes> {
            type Each = ($($unknown,)+);

            fn untyped(self, _: Seal) -> Self {
                self
            }
        }
    )*};
}

windows! {
    1: [K S P O D] Self, Unknown;
    2: [KH SH PH OH DH] Self, Unknown, [KW SW PW OW DW] Self, Unknown;
    3: [KD SD PD OD DD] Self, Unknown, [KH SH PH OH DH] Self, Unknown, [KW SW PW OW DW] Self, Unknown;
}
