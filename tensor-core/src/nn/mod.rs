//! Layers, and the [`Module`](trait@Module) trait that makes a model of them.
//!
//! ```
//! use tenshape::{nn::{Linear, Module}, prelude::*};
//!
//! #[derive(Module)]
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
//! let model = Mlp { hidden: Linear::new(dim![784], dim![128]), output: Linear::new(dim![128], dim![10]) };
//! assert_eq!(model.forward(&randn![32, 784]).size(), [32, 10]);
//! assert_eq!(model.num_parameters(), 101_770);
//! ```
//!
//! Every layer has PyTorch's initialisation, parameter names and layouts, a `forward` that takes `&self`, and, if it
//! has parameters, their dtype as its last type parameter. The ops behind the layers are methods of
//! [`Tensor`](crate::Tensor).

mod buffer;
mod containers;
mod init;
pub(crate) mod layers;
pub(crate) mod load;
mod module;
mod parameter;
pub(crate) mod part;
mod summary;

/// Implements [`Module`](trait@Module) for a struct or an enum, whose parts are named after its fields.
///
/// A field is a [`Part`], or else a plain value for the summary to show: a size, a shape, a number, a bool or a string.
/// The fields of a tuple struct are named by position, and a variant that wraps one value adds no name.
///
/// | Attribute | On | Effect |
/// |---|---|---|
/// | `#[module(rename = "c_attn")]` | a field | gives it another name |
/// | `#[module(flatten)]` | a field | adds no name to those of its own parts |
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

pub use self::{
    buffer::Buffer,
    init::skip_init,
    layers::{
        AdaptiveAvgPool2d, AvgPool2d, BatchNorm2d, Conv, Conv1d, Conv2d, Dropout, Embedding, LayerNorm, Linear,
        MaxPool2d, MultiheadAttention, RMSNorm,
    },
    module::{Mode, Module},
    parameter::ParameterMut,
    part::Part,
};
pub use crate::{
    ops::nn::{AttentionOptions, ConvOptions, LossOptions, PoolOptions, Reduction},
    shape::Window,
};
