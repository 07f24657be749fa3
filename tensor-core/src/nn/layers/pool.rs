//! Pooling layers with windows of a fixed size.

use tenshape_macros::brief_bounds;

use crate::{
    Float, Shape, Tensor,
    nn::{Module, part::Setting},
    seal::Seal,
    shape::{Generic, Slides, Window},
    tensor::{PoolWindow, assert_windows_fit},
};

impl<const K: usize, const S: usize, const P: usize, const D: usize, const CEIL: bool> Setting
    for Window<K, S, P, D, CEIL>
{
}

type Line<W> = (W,);
type Square<W> = (W, W);
type Cube<W> = (W, W, W);

/// Defines the max pool and the average pool over so many axes. The examples pool `$input` to `$output`.
macro_rules! pools {
    ($Max:ident::$max:ident, $Avg:ident::$avg:ident, $Each:ident, $axes:literal, $input:literal, $output:literal) => {
        #[doc = concat!("Max pooling with one [`Window`] for `", $axes, "`.")]
        #[doc = concat!("For other windows, call [`Tensor::", stringify!($max), "`].")]
        ///
        /// ```
        #[doc = concat!("use tenshape::{nn::", stringify!($Max), ", prelude::*};")]
        ///
        #[doc = concat!("let pool = ", stringify!($Max), "::<2>::new();")]
        #[doc = concat!("let _: Tensor<shape![1, 8, ", $output, "]> = pool.forward(&zeros![1, 8, ", $input, "]);")]
        /// ```
        #[derive(Clone, Debug, Default, Module)]
        #[module(crate = crate)]
        pub struct $Max<
            const KERNEL: usize,
            const STRIDE: usize = KERNEL,
            const PADDING: usize = 0,
            const DILATION: usize = 1,
            const CEIL_MODE: bool = false,
        > {
            window: Window<KERNEL, STRIDE, PADDING, DILATION, CEIL_MODE>,
        }

        #[brief_bounds]
        impl<const K: usize, const S: usize, const P: usize, const D: usize, const CEIL: bool> $Max<K, S, P, D, CEIL> {
            /// Makes the layer. All its settings are in its type.
            pub fn new() -> Self {
                Self::default()
            }

            #[doc = concat!("Pools `[batch, channels, ", $axes, "]`. The batch axis is optional.")]
            #[track_caller]
            pub fn forward<X, T: Float, R: Shape>(&self, x: &Tensor<X, T>) -> Tensor<R, T>
            where
                X: Shape + Slides<$Each<Window<K, S, P, D, CEIL>>, Out = R>,
            {
                x.$max(self.window)
            }

            /// [`forward`](Self::forward) for generic sizes. [`Generic`] says what they become.
            #[track_caller]
            pub fn forward_generic<X, T: Float, R: Shape>(&self, x: &Tensor<X, T>) -> Tensor<R, T>
            where
                X: Shape + Slides<Generic<$Each<Window<K, S, P, D, CEIL>>>, Out = R>,
            {
                const { assert_windows_fit(X::KINDS, R::KINDS, <$Each<usize>>::RANK) };
                Tensor::from_op(x.as_dyn().$max(self.window.untyped(Seal)))
            }
        }

        #[doc = concat!("Average pooling with one [`Window`] for `", $axes, "`.")]
        #[doc = concat!("For other windows, call [`Tensor::", stringify!($avg), "`].")]
        ///
        /// ```
        #[doc = concat!("use tenshape::{nn::", stringify!($Avg), ", prelude::*};")]
        ///
        #[doc = concat!("let pool = ", stringify!($Avg), "::<3, 2, 1>::new().count_include_pad(false);")]
        #[doc = concat!("assert_eq!(pool.forward(&ones![1, ", $input, "]), ones![1, ", $output, "]);")]
        /// ```
        #[derive(Clone, Debug, Module)]
        #[module(crate = crate)]
        pub struct $Avg<
            const KERNEL: usize,
            const STRIDE: usize = KERNEL,
            const PADDING: usize = 0,
            const CEIL_MODE: bool = false,
        > {
            window: Window<KERNEL, STRIDE, PADDING, 1, CEIL_MODE>,
            count_include_pad: bool,
        }

        #[brief_bounds]
        impl<const K: usize, const S: usize, const P: usize, const CEIL: bool> $Avg<K, S, P, CEIL> {
            /// A layer that counts the padding's zeros in each mean.
            pub fn new() -> Self {
                Self { window: Window, count_include_pad: true }
            }

            /// Sets whether the padding's zeros count in each mean.
            #[must_use]
            pub fn count_include_pad(self, count_include_pad: bool) -> Self {
                Self { count_include_pad, ..self }
            }

            #[doc = concat!("Pools `[batch, channels, ", $axes, "]`. The batch axis is optional.")]
            #[track_caller]
            pub fn forward<X, T: Float, R: Shape>(&self, x: &Tensor<X, T>) -> Tensor<R, T>
            where
                X: Shape + Slides<$Each<Window<K, S, P, 1, CEIL>>, Out = R>,
            {
                Tensor::from_op(x.as_dyn().$avg(self.window.untyped(Seal).count_include_pad(self.count_include_pad)))
            }

            /// [`forward`](Self::forward) for generic sizes. [`Generic`] says what they become.
            #[track_caller]
            pub fn forward_generic<X, T: Float, R: Shape>(&self, x: &Tensor<X, T>) -> Tensor<R, T>
            where
                X: Shape + Slides<Generic<$Each<Window<K, S, P, 1, CEIL>>>, Out = R>,
            {
                const { assert_windows_fit(X::KINDS, R::KINDS, <$Each<usize>>::RANK) };
                Tensor::from_op(x.as_dyn().$avg(self.window.untyped(Seal).count_include_pad(self.count_include_pad)))
            }
        }

        impl<const K: usize, const S: usize, const P: usize, const CEIL: bool> Default for $Avg<K, S, P, CEIL> {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}

pools!(MaxPool1d::max_pool1d, AvgPool1d::avg_pool1d, Line, "length", "28", "14");
pools!(MaxPool2d::max_pool2d, AvgPool2d::avg_pool2d, Square, "height, width", "28, 28", "14, 14");
pools!(MaxPool3d::max_pool3d, AvgPool3d::avg_pool3d, Cube, "depth, height, width", "4, 8, 8", "2, 4, 4");
