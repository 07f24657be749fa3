//! The ops of neural networks.

mod attention;
mod conv;
mod ctc;
mod dense;
mod loss;
mod norm;
mod pool;
mod regression;
mod windows;

pub use self::{
    attention::AttentionMask,
    loss::{ClassTarget, LossWeight},
    windows::{ConvTransposeWindow, ConvWindow, PoolWindow},
};
