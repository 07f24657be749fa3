//! The ops of neural networks.

mod activation;
mod attention;
mod conv;
mod ctc;
mod dense;
mod divergence;
mod embedding_bag;
mod fold;
mod loss;
mod metric;
mod norm;
mod pool;
mod regression;
mod vision;
mod windows;

pub use self::{
    attention::AttentionMask,
    loss::{ClassTarget, LossWeight},
    vision::{OutputSize, Pixel},
    windows::{ConvTransposeWindow, ConvWindow, PoolWindow},
};
