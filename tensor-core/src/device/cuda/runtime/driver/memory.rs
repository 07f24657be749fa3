//! Allocates a GPU's memory, and copies out of it.

use super::{Gpu, STREAM, check_not_forked};
use crate::{
    device::cuda::runtime::MemoryStats,
    error::{ErrorKind, Result},
};
use cudarc::driver::{
    DriverError, result,
    sys::{self, CUmemPool_attribute as Attribute},
};
use std::{
    collections::VecDeque,
    mem,
    ops::RangeInclusive,
    ptr::{self, NonNull},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

/// The most recently freed small buffers are cached, so that a small op's only driver call is its launch.
const MAX_CACHED_BUFFERS: usize = 64;
const MAX_CACHED_BYTES: usize = 256 << 10;

pub(super) struct Pool {
    /// The driver's stream-ordered memory pool. Some virtual GPUs do not support one.
    handle: Option<sys::CUmemoryPool>,
    /// The address and size of each cached buffer, newest first.
    cached: Mutex<VecDeque<(u64, usize)>>,
    total: usize,
    allocated: AtomicUsize,
    peak: AtomicUsize,
    semaphores: u64,
}

impl Pool {
    /// # Safety
    /// The context of `device` must be bound.
    pub(super) unsafe fn open(device: sys::CUdevice, has_pool: bool) -> Result<Self, DriverError> {
        let semaphore_bytes = Gpu::SEMAPHORES * size_of::<u32>();
        // SAFETY: the caller's promise.
        unsafe {
            // Allocate these first, so that no pool is leaked if the GPU is full.
            let semaphores = result::malloc_sync(semaphore_bytes)?;
            result::memset_d8_async(semaphores, 0, semaphore_bytes, STREAM)?;
            let handle = has_pool.then(|| Self::create(device)).transpose()?;
            let (_, total) = result::mem_get_info()?;
            Ok(Self { handle, cached: Mutex::default(), total, allocated: 0.into(), peak: 0.into(), semaphores })
        }
    }

    /// Creates a private pool. Other libraries share the default pool, so we must not tune, trim or measure that.
    fn create(device: sys::CUdevice) -> Result<sys::CUmemoryPool, DriverError> {
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: sys::CUmemLocation { type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: device },
            win32SecurityAttributes: ptr::null_mut(),
            maxSize: 0,
            usage: 0,
            reserved: [0; _],
        };
        // By default the pool would release its free memory at every synchronisation.
        let (threshold, mut kept) = (Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        // SAFETY: the driver only reads the properties, and the threshold is a `u64`.
        unsafe {
            let pool = result::mem_pool::create(&properties)?;
            result::mem_pool::set_attribute(pool, threshold, (&raw mut kept).cast()).map(|()| pool)
        }
    }

    fn cached(&self) -> MutexGuard<'_, VecDeque<(u64, usize)>> {
        self.cached.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_cached(&self, bytes: usize) -> Option<u64> {
        let mut cached = self.cached();
        let position = cached.iter().position(|&(_, size)| size == bytes)?;
        cached.remove(position).map(|(address, _)| address)
    }

    /// Offers a freed buffer to the cache. Returns a buffer for the caller to free: this one, an evicted one, or none.
    fn cache(&self, address: u64, bytes: usize) -> Option<u64> {
        if bytes > MAX_CACHED_BYTES {
            return Some(address);
        }
        let mut cached = self.cached();
        cached.push_front((address, bytes));
        (cached.len() > MAX_CACHED_BUFFERS).then(|| cached.pop_back().expect("it is full").0)
    }
}

/// A buffer on a GPU.
pub(crate) struct Allocation {
    gpu: &'static Gpu,
    address: u64,
    bytes: usize,
    bounds: Mutex<Option<RangeInclusive<i64>>>,
}

impl Allocation {
    /// The device address, which the host must not dereference.
    pub(crate) fn address(&self) -> NonNull<u8> {
        NonNull::new(ptr::without_provenance_mut(self.address as usize)).expect("the driver gave it")
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// A range that contains every integer in the buffer, if the host knows one. It lets index checks skip a wait.
    pub(crate) fn bounds(&self) -> Option<RangeInclusive<i64>> {
        self.bounds.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// # Safety
    /// The bounds must hold once the queued work has run, and must be reset before the next write.
    pub(crate) unsafe fn set_bounds(&self, bounds: Option<RangeInclusive<i64>>) {
        *self.bounds.lock().unwrap_or_else(PoisonError::into_inner) = bounds;
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Self { gpu, address, bytes, .. } = *self;
        gpu.pool.allocated.fetch_sub(bytes, Ordering::Relaxed);
        if check_not_forked().is_ok()
            && let Some(address) = gpu.pool.cache(address, bytes)
        {
            // SAFETY: no array uses the buffer. If this fails, the next op fails too, and reports the error.
            _ = unsafe { gpu.free(address) };
        }
    }
}

impl Gpu {
    /// How many counters there are at [`semaphores`](Self::semaphores).
    pub(crate) const SEMAPHORES: usize = 1024;

    /// The address of zeroed `u32` counters, for a kernel's blocks to count arrivals. It must reset them to 0.
    pub(crate) fn semaphores(&self) -> u64 {
        self.pool.semaphores
    }

    /// The size of the GPU's memory, in bytes.
    pub(crate) fn capacity(&self) -> usize {
        self.pool.total
    }

    /// Allocates `bytes`, which must not be 0. Returns `None` if the GPU is out of memory.
    pub(crate) fn allocate(&'static self, bytes: usize) -> Result<Option<Allocation>> {
        if bytes > self.capacity() {
            return Ok(None);
        }
        // SAFETY: the memory is only an address until a kernel or a copy writes it.
        let allocate = || unsafe {
            match self.pool.handle {
                Some(pool) => result::mem_pool::alloc_async(pool, bytes, STREAM),
                None => result::malloc_sync(bytes),
            }
        };
        let address = match self
            .pool
            .take_cached(bytes)
            .map_or_else(|| self.retry_if_out_of_memory(|| self.call(allocate)), Ok)
        {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(None),
            address => address?,
        };
        self.counters.allocations.count();
        self.pool.peak.fetch_max(self.pool.allocated.fetch_add(bytes, Ordering::Relaxed) + bytes, Ordering::Relaxed);
        Ok(Some(Allocation { gpu: self, address, bytes, bounds: Mutex::new(None) }))
    }

    /// Frees a buffer once the queued work has run.
    ///
    /// # Safety
    /// `address` must come from the driver, and must not be used again.
    unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.pool.handle {
                Some(_) => self.call(|| result::free_async(address, STREAM)),
                None => self.synchronize().and_then(|()| self.call(|| result::free_sync(address))),
            }
        }
    }

    /// Runs `attempt`. If it runs out of memory, empties the pool and tries once more.
    pub(super) fn retry_if_out_of_memory<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => self.trim_pool().and_then(|()| attempt()),
            outcome => outcome,
        }
    }

    pub(super) fn trim_pool(&self) -> Result<()> {
        let cached = mem::take(&mut *self.pool.cached());
        // SAFETY: no array uses a cached buffer.
        cached.into_iter().try_for_each(|(address, _)| unsafe { self.free(address) })?;
        let Some(pool) = self.pool.handle else { return Ok(()) };
        // The pool cannot release memory whose free is still queued.
        self.synchronize()?;
        // SAFETY: the pool is never destroyed.
        self.call(|| unsafe { result::mem_pool::trim_to(pool, 0) })
    }

    pub(crate) fn memory_stats(&self) -> Result<MemoryStats> {
        let [allocated, peak_allocated] =
            [&self.pool.allocated, &self.pool.peak].map(|bytes| bytes.load(Ordering::Relaxed));
        let mut reserved = self.pool.cached().iter().fold(allocated, |total, (_, bytes)| total + bytes) as u64;
        if let Some(pool) = self.pool.handle {
            let (attribute, value) = (Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, (&raw mut reserved).cast());
            // SAFETY: the attribute is a `u64`.
            self.call(|| unsafe { result::mem_pool::get_attribute(pool, attribute, value) })?;
        }
        let (free, total) = self.call(result::mem_get_info)?;
        Ok(MemoryStats { allocated, peak_allocated, reserved: reserved as usize, free, total })
    }

    pub(crate) fn reset_peak(&self) {
        self.pool.peak.store(self.pool.allocated.load(Ordering::Relaxed), Ordering::Relaxed);
    }

    /// Copies `bytes` to host memory, and waits for the copy.
    ///
    /// # Safety
    /// `from` and `to` must each hold `bytes`, and nothing else may use `to`.
    pub(crate) unsafe fn download(&self, from: u64, to: *mut u8, bytes: usize) -> Result<()> {
        self.counters.downloads.count();
        // SAFETY: the caller's promise.
        self.call(|| unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, STREAM) }.result())?;
        self.synchronize()
    }

    /// Copies `bytes` to the GPU `peer`, in order with the work of both GPUs.
    ///
    /// # Safety
    /// `from` and `to` must each hold `bytes`, and nothing else may use `to`.
    pub(crate) unsafe fn send(&self, from: u64, peer: &Self, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call(|| unsafe { sys::cuMemcpyPeer(to, peer.context, from, self.context, bytes) }.result())
    }
}
