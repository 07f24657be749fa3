//! A GPU's memory, and copies from it.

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

/// The last few small buffers to be freed are kept at hand, so that a small op's only call to the driver is its launch.
const MAX_SPARES: usize = 64;
const MAX_SPARE_BYTES: usize = 256 << 10;

pub(super) struct Pool {
    /// A pool of the driver's, which allocates and frees in the order of the queue. Some virtual GPUs have none.
    handle: Option<sys::CUmemoryPool>,
    /// The address and size of each spare buffer, the newest first.
    spares: Mutex<VecDeque<(u64, usize)>>,
    total: usize,
    allocated: AtomicUsize,
    peak: AtomicUsize,
    tickets: u64,
}

impl Pool {
    /// # Safety
    /// The context of `device` is bound.
    pub(super) unsafe fn open(device: sys::CUdevice, has_pool: bool) -> Result<Self, DriverError> {
        let ticket_bytes = Gpu::TICKETS * size_of::<u32>();
        // SAFETY: the caller's promise.
        unsafe {
            // This comes first, so that a full GPU leaves no pool behind.
            let tickets = result::malloc_sync(ticket_bytes)?;
            result::memset_d8_async(tickets, 0, ticket_bytes, STREAM)?;
            let handle = has_pool.then(|| Self::create(device)).transpose()?;
            let (_, total) = result::mem_get_info()?;
            Ok(Self { handle, spares: Mutex::default(), total, allocated: 0.into(), peak: 0.into(), tickets })
        }
    }

    /// The device's default pool is every library's, so it is not ours to tune, trim or measure.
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
        // Or each synchronisation would give the free memory back.
        let (threshold, mut kept) = (Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        // SAFETY: the driver only reads the properties, and the threshold is a `u64`.
        unsafe {
            let pool = result::mem_pool::create(&properties)?;
            result::mem_pool::set_attribute(pool, threshold, (&raw mut kept).cast()).map(|()| pool)
        }
    }

    fn spares(&self) -> MutexGuard<'_, VecDeque<(u64, usize)>> {
        self.spares.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_spare(&self, bytes: usize) -> Option<u64> {
        let mut spares = self.spares();
        let position = spares.iter().position(|&(_, size)| size == bytes)?;
        spares.remove(position).map(|(address, _)| address)
    }

    /// Returns the buffer that is to be freed instead, if any.
    fn keep_spare(&self, address: u64, bytes: usize) -> Option<u64> {
        if bytes > MAX_SPARE_BYTES {
            return Some(address);
        }
        let mut spares = self.spares();
        spares.push_front((address, bytes));
        (spares.len() > MAX_SPARES).then(|| spares.pop_back().expect("it is full").0)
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
    /// It means nothing to the CPU, which must not follow it.
    pub(crate) fn address(&self) -> NonNull<u8> {
        NonNull::new(ptr::without_provenance_mut(self.address as usize)).expect("the driver gave it")
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// A range that holds every integer in the buffer, if the host knows one. It spares index checks a wait.
    pub(crate) fn bounds(&self) -> Option<RangeInclusive<i64>> {
        self.bounds.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// # Safety
    /// The bounds hold once the work that is queued has run, and are reset before the next write.
    pub(crate) unsafe fn set_bounds(&self, bounds: Option<RangeInclusive<i64>>) {
        *self.bounds.lock().unwrap_or_else(PoisonError::into_inner) = bounds;
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Self { gpu, address, bytes, .. } = *self;
        gpu.pool.allocated.fetch_sub(bytes, Ordering::Relaxed);
        if check_not_forked().is_ok()
            && let Some(address) = gpu.pool.keep_spare(address, bytes)
        {
            // SAFETY: no array has it. A failure here fails the next op too, which can report it.
            _ = unsafe { gpu.free(address) };
        }
    }
}

impl Gpu {
    /// How many counters there are at [`tickets`](Self::tickets).
    pub(crate) const TICKETS: usize = 1024;

    /// The address of `u32`s in which a kernel's blocks can count themselves off. It must leave them at 0.
    pub(crate) fn tickets(&self) -> u64 {
        self.pool.tickets
    }

    /// The bytes of its memory.
    pub(crate) fn capacity(&self) -> usize {
        self.pool.total
    }

    /// A buffer of `bytes`, which is not 0, or `None` if there is no room.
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
        let address = match self.pool.take_spare(bytes).map_or_else(|| self.making_room(|| self.call(allocate)), Ok) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(None),
            address => address?,
        };
        self.counters.allocations.count();
        self.pool.peak.fetch_max(self.pool.allocated.fetch_add(bytes, Ordering::Relaxed) + bytes, Ordering::Relaxed);
        Ok(Some(Allocation { gpu: self, address, bytes, bounds: Mutex::new(None) }))
    }

    /// Frees a buffer once the work that is queued has run.
    ///
    /// # Safety
    /// It came from the driver, and nothing is given it again.
    unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.pool.handle {
                Some(_) => self.call(|| result::free_async(address, STREAM)),
                None => self.synchronize().and_then(|()| self.call(|| result::free_sync(address))),
            }
        }
    }

    /// Tries again with an emptied pool if `attempt` runs out of memory.
    pub(super) fn making_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => self.trim_pool().and_then(|()| attempt()),
            outcome => outcome,
        }
    }

    pub(super) fn trim_pool(&self) -> Result<()> {
        let spares = mem::take(&mut *self.pool.spares());
        // SAFETY: no array has a spare.
        spares.into_iter().try_for_each(|(address, _)| unsafe { self.free(address) })?;
        let Some(pool) = self.pool.handle else { return Ok(()) };
        // Frees that are still in the queue do not count.
        self.synchronize()?;
        // SAFETY: the pool is never destroyed.
        self.call(|| unsafe { result::mem_pool::trim_to(pool, 0) })
    }

    pub(crate) fn memory_stats(&self) -> Result<MemoryStats> {
        let [allocated, peak_allocated] =
            [&self.pool.allocated, &self.pool.peak].map(|bytes| bytes.load(Ordering::Relaxed));
        let mut reserved = self.pool.spares().iter().fold(allocated, |total, (_, bytes)| total + bytes) as u64;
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

    /// Copies to main memory, and waits for that.
    ///
    /// # Safety
    /// Both hold `bytes`, and nothing else uses `to`.
    pub(crate) unsafe fn download(&self, from: u64, to: *mut u8, bytes: usize) -> Result<()> {
        self.counters.downloads.count();
        // SAFETY: the caller's promise.
        self.call(|| unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, STREAM) }.result())?;
        self.synchronize()
    }

    /// Copies to another GPU, in order with the work of both.
    ///
    /// # Safety
    /// Both hold `bytes`, and nothing else uses `to`.
    pub(crate) unsafe fn send(&self, from: u64, peer: &Self, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call(|| unsafe { sys::cuMemcpyPeer(to, peer.context, from, self.context, bytes) }.result())
    }
}
