//! The ops of neural networks.

mod activation;
mod attention;
mod conv;
mod ctc;
mod dense;
mod divergence;
mod loss;
mod metric;
mod norm;
mod pool;
mod regression;
mod windows;

pub use self::{
    attention::AttentionMask,
    loss::{ClassTarget, LossWeight},
    windows::{ConvTransposeWindow, ConvWindow, PoolWindow},
};
