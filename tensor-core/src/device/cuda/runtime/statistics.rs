//! What a GPU can report about its use.

/// How a GPU's memory is used, in bytes. It comes from [`memory_stats`](crate::cuda::memory_stats).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// What live tensors hold: PyTorch's `memory_allocated`.
    pub allocated: usize,
    /// The most that they have held: PyTorch's `max_memory_allocated`.
    pub peak_allocated: usize,
    /// What the pool holds, in use or kept for reuse: PyTorch's `memory_reserved`.
    pub reserved: usize,
    /// What no process holds.
    pub free: usize,
    /// The size of the GPU's memory.
    pub total: usize,
}

/// Running totals of what this process has asked of a GPU. They come from [`activity`](crate::cuda::activity).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// Kernels and matrix products.
    pub launches: u64,
    /// Buffers taken from the pool.
    pub allocations: u64,
    /// Waits for the GPU. Every download has one.
    pub synchronizations: u64,
    /// Copies from main memory.
    pub uploads: u64,
    /// Copies to main memory.
    pub downloads: u64,
    /// Kernels that were in neither cache.
    pub compilations: u64,
}
