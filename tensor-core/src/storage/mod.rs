//! Devices, their memory, and the arrays that share it.

mod array;
mod blocks;
mod device;

#[cfg(any(feature = "ndarray", feature = "python"))]
pub(crate) use array::Access;
pub(crate) use array::Array;
pub use device::{Device, cuda};
