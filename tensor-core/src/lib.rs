//! The shape types and runtime of tenshape. Depend on `tenshape` instead.

pub mod autograd;
mod call_graph;
mod catch;
#[cfg(feature = "distributed")]
mod collective;
pub mod data;
mod device;
#[cfg(feature = "distributed")]
pub mod distributed;
pub mod distributions;
mod dtype;
mod dyn_tensor;
mod error;
#[cfg(feature = "fft")]
pub mod fft;
pub mod func;
mod layout;
#[cfg(feature = "linalg")]
pub mod linalg;
mod lock;
pub mod nn;
mod ops;
pub mod optim;
mod per_process;
pub mod profiler;
#[cfg(feature = "quantized")]
pub mod quantized;
mod scalar;
mod seal;
mod shape;
mod tensor;

// These come last so that rustdoc lists their methods last.
#[cfg(any(feature = "ndarray", feature = "python", feature = "serde"))]
mod interop;
#[cfg(any(feature = "gguf", feature = "npy", feature = "safetensors"))]
pub mod io;

pub use autograd::no_grad;
pub use catch::catch;
pub use device::{
    Device,
    cpu::runtime::threads::{get_num_threads, set_num_threads},
    cuda::api as cuda,
    empty_cache,
};
pub use dtype::{
    Bitwise, Complex, ComplexPart, DType, Element, Float, FloatOrComplex, Integer, Numeric, NumericOrComplex, Ordered,
    Scalar,
};
pub use dyn_tensor::DynTensor;
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use ops::{DynOperand, Generator, Index, QuantileMethod, ScatterReduction, Subscript, manual_seed};
pub use shape::{Dim, Shape};
/// Lets `Clone`, `Debug` and other derives work on a generic type whose fields use [`dim!`] or [`shape!`].
///
/// rustc's own derives refuse a macro in such a field. This attribute expands the macros first, so put it above
/// `#[derive]`.
///
/// ```
/// use tenshape::{nn::{Linear, Module}, prelude::*};
///
/// #[tenshape::shaped]
/// #[derive(Clone, Debug, Module)]
/// struct Mlp<W: Dim> {
///     up: Linear<W, dim![4 * W]>,
///     down: Linear<dim![4 * W], W>,
/// }
///
/// let width = dim![8];
/// let mlp = Mlp { up: Linear::new(width, dim![4 * width]), down: Linear::new(dim![4 * width], width) };
/// assert_eq!(mlp.clone().up.weight.size(), [32, 8]);
/// ```
pub use tenshape_macros::shaped;
pub use tensor::{AlongAxis, IndexRead, IndexWrite, Operand, Tensor, Unfold};
pub use typenum;

/// The types of sizes, and the bounds that ops put on shapes and dtypes.
///
/// Most code names none of them: [`shape!`] spells the types, and code generic over sizes needs only [`Dim`] and
/// [`Float`]. Code generic over rank states the one bound that its compile error names. The traits are sealed.
///
/// In an error, `(Batch, Fixed<768>)` is `shape![Batch, 768]`, and `Thousands<50, 257>` is 50,257.
pub mod shapes {
    #[cfg(feature = "ndarray")]
    pub use crate::interop::NdarrayShape;
    #[cfg(feature = "linalg")]
    pub use crate::shape::{LeastSquares, MatrixShape, Solve, SolveLeft, SolveRight, SquareMatrices};
    pub use crate::{
        nn::layers::{ConvAxes, ConvTransposeAxes, NormalizedShape},
        shape::{AffineGrid, Instances, Resize, SampleAt, ShufflePixels, UnshufflePixels},
        shape::{
            Attend, AttendGrouped, Classify, Convolve, Embed, HasChannels, Images, Labels, Normalize, PoolTo,
            Probabilities, Project, Rotate, Slides, Transcribe, Weigh, WeighGrouped,
        },
        shape::{
            Axis, Backward, Billions, Bmm, Broadcast, BroadcastInto, Cat, Cdist, Concat, CutAxis, Dot, Fixed, FixedDim,
            Flatten, FromTypenum, Gather, HasAxes, HasAxis, Impossible, IndexAdd, IndexSelect, Inferred, Item, Keepdim,
            Matmul, Matrices, MatrixTranspose, Millions, Mm, MoveAxis, Mv, NewAxis, Outer, Permute, SameShape, Scatter,
            Square, Squeeze, SqueezeAll, Thousands, Times, ToTypenum, Transpose, Trillions,
        },
        shape::{Bags, IndexCopy, IndexFill, TakeAlong},
        shape::{CompareAlong, Contract, Covariance, Cross, Diag, Search, Slopes, Tile},
        shape::{ConvolveTransposed, FromColumns, PoolToLength, PoolToVolume, ToColumns, Volumes},
        shape::{EndsWith, LeadingAxes, NamedAxes, OneAxis, ReducedAxis, TwoAxes, WithLast},
        tensor::{
            Accepts, CommonDType, Divisor, FloatOperand, FloatOrComplexOperand, IndexElement, IndexTensors,
            MaskElement, ScalarOf, Subtrahend,
        },
        tensor::{AttentionMask, ClassTarget, ConvTransposeWindow, ConvWindow, LossWeight, PoolWindow},
        tensor::{Fractions, GridAxes},
        tensor::{OutputSize, Pixel},
    };
    #[cfg(feature = "fft")]
    pub use crate::{
        ops::fft::FixedFlag,
        shape::{Flag, Length, Lengths, Signals, Spectrograms, TransformAxes},
    };
}

// Errors spell out the whole path of all that is in a hidden module, but not of what a hidden import brings.
#[doc(hidden)]
pub use unlisted::macro_support as __private;

mod unlisted {
    /// What the macros expand to. It is not part of the API.
    pub mod macro_support {
        pub use crate::{
            nn::part::{Field, Holder, Item, ItemMut, Model, Walker},
            tensor::support::*,
        };
    }
}

/// For the project's own tests. It is not part of the API.
#[doc(hidden)]
pub mod __testing {
    #[cfg(target_os = "linux")]
    pub use crate::device::cpu::runtime::system::mock_cgroups;
    pub use crate::device::{
        cpu::{Bf16Instructions, runtime::simd::InstructionSet},
        with_fast_paths,
    };
    #[cfg(feature = "ndarray")]
    pub use crate::interop::foreign_tensor;
}
