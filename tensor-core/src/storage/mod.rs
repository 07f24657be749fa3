//! Devices, their memory, and the arrays that share it.

mod array;
mod blocks;
mod device;

pub(crate) use array::Array;
pub use device::{Device, cuda};
