//! PyTorch's tensors for Rust, where a wrong shape is a compile error that a person can read.

pub use tenshape_core::*;
