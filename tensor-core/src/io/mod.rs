//! Files of tensors.

mod elements;
mod file;
#[cfg(feature = "npy")]
mod npy;
