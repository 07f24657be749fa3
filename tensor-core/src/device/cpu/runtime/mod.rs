//! What the CPU's kernels run on: main memory, the thread pool, and vector instructions.

pub(crate) mod allocator;
pub(super) mod cache;
#[cfg(target_os = "linux")]
mod cgroup;
pub(super) mod half;
pub(crate) mod simd;
pub(crate) mod system;
pub(crate) mod threads;
pub(super) mod vector;
