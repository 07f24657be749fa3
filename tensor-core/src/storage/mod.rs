//! Devices, their memory, and the arrays that share it.

mod array;
mod blocks;
#[cfg(target_os = "linux")]
mod cgroup;
mod device;
mod per_process;
mod system;

#[cfg(any(feature = "ndarray", feature = "python"))]
pub(crate) use array::Access;
pub(crate) use array::Array;
pub use blocks::empty_cache;
pub use device::Device;
pub(crate) use per_process::PerProcess;
#[cfg(target_os = "linux")]
pub use system::mock_cgroups;
