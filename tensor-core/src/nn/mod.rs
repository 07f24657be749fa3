//! Layers, and the [`Module`](trait@Module) trait for building models from them.
//!
//! ```
//! use tenshape::{nn::{Linear, Module}, prelude::*};
//!
//! #[derive(Default, Module)]
//! struct Mlp {
//!     hidden: Linear<dim![784], dim![128]>,
//!     output: Linear<dim![128], dim![10]>,
//! }
//!
//! impl Mlp {
//!     fn forward<B: Dim>(&self, x: &Tensor<shape![B, 784]>) -> Tensor<shape![B, 10]> {
//!         self.output.forward(&self.hidden.forward(x).relu())
//!     }
//! }
//!
//! let model = Mlp::default();
//! assert_eq!(model.forward(&randn![32, 784]).size(), [32, 10]);
//! assert_eq!(model.num_parameters(), 101_770);
//! ```
//!
//! Every layer has PyTorch's initialisation, parameter names and layouts, and a `forward` that takes `&self`. If it has
//! parameters, their dtype is its last type parameter. Its `new` takes its sizes as values. If they are all fixed,
//! `default()` takes them from the type.
//!
//! The ops behind the layers are methods of [`Tensor`](crate::Tensor), and so are the activations and the losses. There
//! is no `Sequential`: a struct or a tuple holds the layers, and `forward` calls them. Sequences are always
//! `[batch, length, features]`.

mod buffer;
mod checkpoint;
mod containers;
mod default_init;
mod generation;
pub mod init;
pub(crate) mod layers;
pub(crate) mod load;
mod module;
mod parameter;
pub(crate) mod part;
mod summary;

/// Implements [`Module`](trait@Module) for a struct or an enum, whose parts are named after its fields.
///
/// Each field must be a [`Part`], or a plain value that the summary shows: a size, a shape, a number, a bool or a
/// string. The fields of a tuple struct are named by position, and a variant that wraps one value adds no name.
///
/// | Attribute | On | Effect |
/// |---|---|---|
/// | `#[module(rename = "c_attn")]` | a field | gives it another name |
/// | `#[module(flatten)]` | a field | leaves the field's name out of its tensors' names |
/// | `#[module(skip)]` | a field | leaves it out, whatever its type |
/// | `#[module(crate = path)]` | the type | says where this crate is, if the dependency is renamed |
///
/// ```
/// use tenshape::{nn::{LayerNorm, Module}, prelude::*};
///
/// #[derive(Module)]
/// struct Residual<Width: Dim, M> {
///     #[module(rename = "ln")]
///     norm: LayerNorm<Width>,
///     inner: Vec<M>,
///     #[module(skip)]
///     activation: fn(f32) -> f32,
/// }
///
/// let block = Residual { norm: LayerNorm::new(dim![4]), inner: vec![ones![4]], activation: f32::tanh };
/// assert!(block.state_dict().keys().eq(["inner.0", "ln.bias", "ln.weight"]));
/// ```
pub use tenshape_macros::Module;

#[cfg(feature = "quantized")]
pub(crate) use self::buffer::BufferState;
pub use self::{
    buffer::Buffer,
    checkpoint::checkpoint,
    default_init::skip_init,
    generation::KvCache,
    layers::{
        AdaptiveAvgPool1d, AdaptiveAvgPool3d, AdaptiveMaxPool1d, AdaptiveMaxPool2d, AdaptiveMaxPool3d, AvgPool1d,
        AvgPool3d, BatchNorm3d, Conv3d, ConvTranspose, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d, MaxPool1d,
        MaxPool3d,
    },
    layers::{
        AdaptiveAvgPool2d, AvgPool2d, BatchNorm, BatchNorm1d, BatchNorm2d, Conv, Conv1d, Conv2d, Dropout, Embedding,
        EmbeddingBag, GroupNorm, Gru, LayerNorm, Linear, Lstm, MaxPool2d, MultiheadAttention, PRelu, RmsNorm, Rnn,
        RotaryEmbedding,
    },
    layers::{
        AttentionMasks, BiGru, BiLstm, BiRnn, Transformer, TransformerDecoder, TransformerDecoderLayer,
        TransformerEncoder, TransformerEncoderLayer,
    },
    module::{Mode, Module},
    parameter::ParameterMut,
    part::Part,
};
pub use crate::{
    device::Activation,
    ops::nn::{AttentionOptions, ConvOptions, CtcOptions, LossOptions, PoolOptions, Reduction, TripletOptions},
    ops::nn::{BagMode, EmbeddingBagOptions, Sampling},
    ops::{PadMode, nn::ConvTransposeOptions},
    shape::{Generic, TransposedWindow, Window},
};
pub use crate::{
    device::{GridPadding, GridSampleMode, GridSampleOptions},
    nn::layers::{
        InstanceNorm, InstanceNorm1d, InstanceNorm2d, InstanceNorm3d, PixelShuffle, PixelUnshuffle, Upsample,
    },
    ops::nn::{InterpolateMode, InterpolateOptions},
    shape::ScaleFactor,
};
