//! NVIDIA GPUs. They need the feature `cuda`; without it there are none.
//!
//! `x.to(Device::Cuda(0))` is all that a program needs. The functions here find GPUs, wait for them, and report on
//! them. Those that take the number of a `device` give an error if it is not available, which says why.

use super::runtime::{ALLOW_TF32, Gpu};
use crate::error::Result;
use std::sync::atomic::Ordering;

pub use crate::device::cuda::runtime::{Activity, MemoryStats};

/// Whether there is a GPU, with all the libraries that it needs. If not, the error of a move to one says why.
///
/// ```
/// use tenshape::prelude::*;
///
/// let device = if cuda::is_available() { Device::Cuda(0) } else { Device::Cpu };
/// assert_eq!(ones![2].to(device).device(), device);
/// ```
pub fn is_available() -> bool {
    device_count() > 0
}

/// How many GPUs there are. It is 0 if a library is missing, or if all are too old for the libraries. One that is too
/// old beside a newer one keeps its number, and the error of a move to it names those that can be used.
///
/// ```
/// # use tenshape::prelude::*;
/// let devices: Vec<Device> = (0..cuda::device_count()).map(Device::Cuda).collect();
/// assert_eq!(devices.is_empty(), !cuda::is_available());
/// ```
pub fn device_count() -> usize {
    Gpu::count()
}

/// The model of a GPU, such as "NVIDIA H100".
///
/// ```
/// # use tenshape::prelude::*;
/// match cuda::device_name(0) {
///     Ok(name) => println!("running on {name}"),
///     Err(why) => println!("running on the CPU, since {why}"),
/// }
/// ```
pub fn device_name(device: usize) -> Result<String> {
    with_gpu("device_name", device, Gpu::name)
}

/// Waits until a GPU has done all that it was given. Reading a tensor waits by itself, so this is for timing.
///
/// ```
/// # use tenshape::prelude::*;
/// for device in 0..cuda::device_count() {
///     cuda::synchronize(device)?;
/// }
/// # Ok::<(), tenshape::Error>(())
/// ```
pub fn synchronize(device: usize) -> Result<()> {
    with_gpu("synchronize", device, Gpu::synchronize)
}

/// How a GPU's memory is used. [`empty_cache`](crate::empty_cache) gives back what is reserved but not allocated.
///
/// ```
/// # use tenshape::prelude::*;
/// if let Ok(memory) = cuda::memory_stats(0) {
///     println!("tensors hold {} of {} bytes", memory.allocated, memory.total);
/// }
/// ```
pub fn memory_stats(device: usize) -> Result<MemoryStats> {
    with_gpu("memory_stats", device, Gpu::memory_stats)
}

/// Starts [`MemoryStats::peak_allocated`] again from what is allocated now.
///
/// ```
/// # use tenshape::prelude::*;
/// if cuda::is_available() {
///     cuda::reset_peak_memory_stats(0)?;
///     drop(zeros![1000, device = Device::Cuda(0)]);
///     assert!(cuda::memory_stats(0)?.peak_allocated >= 4000);
/// }
/// # Ok::<(), tenshape::Error>(())
/// ```
pub fn reset_peak_memory_stats(device: usize) -> Result<()> {
    with_gpu("reset_peak_memory_stats", device, |gpu| {
        gpu.reset_peak();
        Ok(())
    })
}

/// Counts of the work that a GPU has been given. Their growth over a step shows what the step costs.
///
/// ```
/// # use tenshape::prelude::*;
/// if cuda::is_available() {
///     let x = ones![1000, device = Device::Cuda(0)];
///     let before = cuda::activity(0)?;
///     let _ = fuse!((x * 2.0 + 1.0).tanh());
///     assert_eq!(cuda::activity(0)?.launches - before.launches, 1);
/// }
/// # Ok::<(), tenshape::Error>(())
/// ```
pub fn activity(device: usize) -> Result<Activity> {
    with_gpu("activity", device, |gpu| Ok(gpu.activity()))
}

/// Lets `f32` matrix products and convolutions round their operands to 11 bits, so that they can use tensor cores.
/// It holds for all threads and GPUs, and is off at first.
///
/// ```
/// # use tenshape::prelude::*;
/// cuda::set_allow_tf32(true);
/// assert!(cuda::allow_tf32());
/// ```
pub fn set_allow_tf32(allow: bool) {
    ALLOW_TF32.store(allow, Ordering::Relaxed);
}

/// What [`set_allow_tf32`] last set.
///
/// ```
/// assert!(!tenshape::cuda::allow_tf32());
/// ```
pub fn allow_tf32() -> bool {
    ALLOW_TF32.load(Ordering::Relaxed)
}

fn with_gpu<T>(name: &'static str, device: usize, call: impl FnOnce(&Gpu) -> Result<T>) -> Result<T> {
    Gpu::get(device).and_then(call).map_err(|error| error.in_op(name, []))
}
