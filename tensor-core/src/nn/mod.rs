//! Neural networks.

pub use crate::ops::nn::{AttentionOptions, ConvOptions, LossOptions, PoolOptions, Reduction};
