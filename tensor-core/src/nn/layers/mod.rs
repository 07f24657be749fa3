//! The layers. Each holds its parameters and makes one call to a typed op.

mod attention;
mod batch_norm;
mod conv;
mod dense;
mod norm;
mod pool;

pub use self::{
    attention::MultiheadAttention,
    batch_norm::BatchNorm2d,
    conv::{Conv, Conv1d, Conv2d, ConvAxes},
    dense::{Dropout, Embedding, Linear},
    norm::{LayerNorm, NormalizedShape, RMSNorm},
    pool::{AdaptiveAvgPool2d, AvgPool2d, MaxPool2d},
};
