//! Devices, their memory, and the arrays that share it.

mod array;
mod blocks;
#[cfg(target_os = "linux")]
mod cgroup;
mod device;
mod system;

#[cfg(any(feature = "ndarray", feature = "python"))]
pub(crate) use array::Access;
pub(crate) use array::Array;
pub use blocks::empty_cache;
pub use device::Device;
#[cfg(target_os = "linux")]
pub use system::mock_cgroups;
