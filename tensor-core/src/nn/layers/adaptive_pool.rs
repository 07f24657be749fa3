//! Pooling layers that give an output of a set size.

use tenshape_macros::brief_bounds;

use crate::{
    Dim, Float, Shape, Tensor,
    nn::Module,
    shape::{FixedDim, PoolTo, PoolToLength, PoolToVolume},
};

/// Defines a layer for the method `$op`. Its example pools each axis from `$input` to `$output`.
macro_rules! adaptive_pool {
    (
        $what:literal, $Layer:ident::$op:ident, $Rule:ident,
        $($size:ident: $Size:ident = $input:literal -> $output:literal),+
    ) => {
        #[doc = concat!($what, " of an input of any size, with windows chosen to give the layer's sizes.")]
        ///
        /// ```
        #[doc = concat!("use tenshape::{nn::", stringify!($Layer), ", prelude::*};")]
        ///
        #[doc = concat!("let pool = ", stringify!($Layer), "::new", stringify!(($(dim![$output]),+)), ";")]
        #[doc = concat!("assert_eq!(pool.forward(&ones![8", $(", ", $input,)+ "]), ones![8", $(", ", $output,)+ "]);")]
        /// ```
        #[derive(Clone, Debug, Module)]
        #[module(crate = crate)]
        pub struct $Layer<$($Size: Dim),+> {
            $($size: $Size,)+
        }

        #[brief_bounds]
        impl<$($Size: Dim),+> $Layer<$($Size),+> {
            /// A layer with these output sizes.
            pub fn new($($size: $Size),+) -> Self {
                Self { $($size),+ }
            }

            #[doc = concat!("Pools `[batch, channels", $(", ", stringify!($size),)+ "]`. The batch axis is optional.")]
            #[track_caller]
            pub fn forward<S, T: Float, R: Shape>(&self, x: &Tensor<S, T>) -> Tensor<R, T>
            where
                S: Shape + $Rule<$($Size,)+ Out = R>,
            {
                x.$op(($(self.$size,)+))
            }
        }

        /// Calls `new` with the sizes from the type.
        impl<$($Size: FixedDim),+> Default for $Layer<$($Size),+> {
            fn default() -> Self {
                Self::new($($Size::default()),+)
            }
        }
    };
}

/// Defines the average pool and the max pool over these axes.
macro_rules! adaptive_pools {
    ($Avg:ident::$avg:ident, $Max:ident::$max:ident, $($axes:tt)+) => {
        adaptive_pool!("Average pooling", $Avg::$avg, $($axes)+);
        adaptive_pool!("Max pooling", $Max::$max, $($axes)+);
    };
}

adaptive_pools! {
    AdaptiveAvgPool1d::adaptive_avg_pool1d, AdaptiveMaxPool1d::adaptive_max_pool1d, PoolToLength, length: L = 7 -> 2
}
adaptive_pools! {
    AdaptiveAvgPool2d::adaptive_avg_pool2d, AdaptiveMaxPool2d::adaptive_max_pool2d, PoolTo,
    height: H = 7 -> 1, width: W = 5 -> 1
}
adaptive_pools! {
    AdaptiveAvgPool3d::adaptive_avg_pool3d, AdaptiveMaxPool3d::adaptive_max_pool3d, PoolToVolume,
    depth: D = 3 -> 1, height: H = 7 -> 2, width: W = 5 -> 2
}
