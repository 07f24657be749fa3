//! Four real models, written with checked shapes. The programs that run them are in the folder above.

pub mod classifier;
pub mod gpt2;
pub mod llama;
pub mod resnet;

use tenshape::{Error, ErrorKind, dims};

dims!(
    /// The examples that go through a model together.
    Batch
);

/// The error for input that a model cannot take.
fn invalid<T>(cause: impl Into<String>) -> tenshape::Result<T> {
    Err(Error::new(ErrorKind::Value, cause))
}
