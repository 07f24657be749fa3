//! `Default` for the layers whose sizes are all in their types, so that a model can derive `Default`.

use super::{
    BatchNorm, Conv, ConvAxes, ConvTranspose, ConvTransposeAxes, Dropout, Embedding, EmbeddingBag, InstanceNorm,
    LayerNorm, Linear, PRelu, PixelShuffle, PixelUnshuffle, RmsNorm,
};
use crate::{Float, shape::FixedDim};

macro_rules! default {
    ($layer:ty: $($size:ident)+ [$($others:tt)*]) => {
        /// Calls `new` with the sizes from the type.
        impl<$($size: FixedDim,)+ $($others)*> Default for $layer {
            #[track_caller]
            fn default() -> Self {
                Self::new($($size::default()),+)
            }
        }
    };
}

default!(Linear<In, Out, T>: In Out [T: Float]);
default!(Embedding<Rows, Width, T>: Rows Width [T: Float]);
default!(EmbeddingBag<Rows, Width, T>: Rows Width [T: Float]);
default!(Conv<In, Out, W, T>: In Out [W: ConvAxes, T: Float]);
default!(ConvTranspose<In, Out, W, T>: In Out [W: ConvTransposeAxes, T: Float]);
default!(PixelShuffle<Factor>: Factor []);
default!(PixelUnshuffle<Factor>: Factor []);
default!(InstanceNorm<C, AXES, T>: C [const AXES: usize, T: Float]);
default!(LayerNorm<N, T>: N [T: Float]);
default!(PRelu<C, T>: C [T: Float]);
default!(RmsNorm<N, T>: N [T: Float]);
default!(BatchNorm<C, AXES, T>: C [const AXES: usize, T: Float]);

/// Uses `p = 0.5`, as PyTorch does.
impl Default for Dropout {
    fn default() -> Self {
        Self::new(0.5)
    }
}
