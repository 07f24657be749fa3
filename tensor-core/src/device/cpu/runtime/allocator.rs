//! A caching allocator for large blocks of main memory.
//!
//! The system allocator hands such blocks back to the operating system, and the page faults on fresh ones cost several
//! times as much as the op that fills them.

use super::system;
use crate::per_process::PerProcess;
use std::{
    alloc,
    collections::VecDeque,
    mem,
    ptr::NonNull,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

/// The most memory that freed blocks may hold on to. The oldest are released first.
const CACHE_BYTES: usize = 512 << 20;
/// Keeps the search through the cache short.
const CACHE_BLOCKS: usize = 256;
/// The limit on the total by which blocks in use exceed their requested sizes.
const MAX_SPARE_BYTES: usize = 32 << 20;
/// How far cached blocks may take the process past the most that its tensors have needed.
const MAX_BYTES_OVER_PEAK: usize = 16 << 20;
/// A cache line, and the widest vector.
pub(crate) const ALIGNMENT: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// A block of this size asks for huge pages.
const MIN_HUGE_BYTES: usize = 2 * HUGE_PAGE;

/// Uninitialised memory that returns to the cache when dropped.
pub(crate) struct Block {
    allocation: Option<Allocation>,
    /// How much larger the allocation is than what was asked for.
    spare: usize,
}

/// Allocated as a `Vec` of its elements would be, so that it can become one. Padding supplies the wider alignment.
struct Allocation {
    base: NonNull<u8>,
    layout: alloc::Layout,
    start: NonNull<u8>,
    /// How many bytes from `start` on are for use.
    bytes: usize,
}

// SAFETY: an allocation is plain memory with one owner.
unsafe impl Send for Allocation {}

/// The bytes of all blocks that are in use.
static IN_USE: AtomicUsize = AtomicUsize::new(0);
/// The part of those that is spare.
static SPARE: AtomicUsize = AtomicUsize::new(0);
/// The most that has been in use at once, without what was spare.
static PEAK: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
struct Cache {
    freed: VecDeque<Allocation>,
    bytes: usize,
}

fn cache() -> MutexGuard<'static, Cache> {
    static CACHE: PerProcess<Mutex<Cache>> = PerProcess::new();
    let cache = CACHE.get(|inherited| {
        // Each page that the parent reuses would stay behind as a copy. A cache that was locked may be half changed.
        if let Some(mut inherited) = inherited.and_then(|cache| cache.try_lock().ok()) {
            inherited.shrink_to(0);
        }
        Mutex::default()
    });
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How much the cache may hold beside `in_use` bytes. A process that exceeds its memory limit is killed with no
/// failed allocation first, so the cache takes only a small share of what is left.
fn cache_capacity(in_use: usize) -> usize {
    CACHE_BYTES.min(system::memory_limit().saturating_sub(in_use) / 4)
}

/// Frees all the cached blocks.
pub(crate) fn empty_cache() {
    cache().shrink_to(0);
    PEAK.store(0, Ordering::Relaxed);
}

impl Block {
    /// A block of at least `bytes`, which is not 0, for elements aligned to `align`, and its address. `None` if the
    /// system cannot supply it.
    pub(crate) fn new(bytes: usize, align: usize) -> Option<(Self, NonNull<u8>)> {
        // Eight size classes for each power of two, so that similar sizes share blocks and at most an eighth is wasted.
        let bytes = bytes.checked_next_multiple_of(1 << bytes.ilog2().saturating_sub(3))?;
        let reused = cache().take_or_make_room(bytes, align);
        let allocation = reused.or_else(|| Allocation::new(bytes, align)).or_else(|| {
            cache().shrink_to(0);
            Allocation::new(bytes, align)
        })?;
        let spare = allocation.bytes - bytes;
        let all_spare = SPARE.fetch_add(spare, Ordering::Relaxed) + spare;
        let in_use = IN_USE.fetch_add(allocation.bytes, Ordering::Relaxed) + allocation.bytes;
        PEAK.fetch_max(in_use.saturating_sub(all_spare), Ordering::Relaxed);
        let capacity = cache_capacity(in_use);
        if capacity < CACHE_BYTES {
            cache().shrink_to(capacity);
        }
        let start = allocation.start;
        Some((Self { allocation: Some(allocation), spare }, start))
    }

    /// Tries the allocation and gives it back. The memory is never touched, so this is quick.
    pub(crate) fn could_allocate(bytes: usize) -> bool {
        // The optimiser would assume that an unused allocation succeeds.
        std::hint::black_box(Allocation::new(bytes, 1)).is_some() || Self::new(bytes, 1).is_some()
    }

    /// Frees the memory now, so that it does not go to the cache.
    pub(crate) fn release(&mut self) {
        if let Some(allocation) = self.allocation.take() {
            IN_USE.fetch_sub(allocation.bytes, Ordering::Relaxed);
        }
    }

    /// Gives up the whole allocation, padding included. The caller must free it with this layout.
    #[cfg(feature = "ndarray")]
    pub(crate) fn into_raw(mut self) -> (NonNull<u8>, alloc::Layout) {
        let allocation = mem::ManuallyDrop::new(self.allocation.take().expect("the block is in use"));
        IN_USE.fetch_sub(allocation.bytes, Ordering::Relaxed);
        (allocation.base, allocation.layout)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        SPARE.fetch_sub(self.spare, Ordering::Relaxed);
        let Some(allocation) = mem::take(&mut self.allocation) else { return };
        let capacity = cache_capacity(IN_USE.fetch_sub(allocation.bytes, Ordering::Relaxed) - allocation.bytes);
        if allocation.bytes <= capacity {
            let mut cache = cache();
            cache.bytes += allocation.bytes;
            cache.freed.push_back(allocation);
            cache.shrink_to(capacity);
        }
    }
}

impl Cache {
    /// If no block serves, this frees others, as far as the new one would take the process well past its peak.
    fn take_or_make_room(&mut self, bytes: usize, align: usize) -> Option<Allocation> {
        let reused = self.take(bytes, align);
        if reused.is_none() {
            let in_use = IN_USE.load(Ordering::Relaxed).saturating_add(bytes);
            let peak = PEAK.load(Ordering::Relaxed).max(in_use.saturating_sub(SPARE.load(Ordering::Relaxed)));
            let room = peak.saturating_add(MAX_BYTES_OVER_PEAK).saturating_sub(in_use);
            // Blocks of huge pages go first. They are cheap to fault in again, and the system allocator may keep others.
            while self.bytes > room
                && let Some(oldest) = self.freed.iter().position(|block| block.bytes >= MIN_HUGE_BYTES)
            {
                self.bytes -= self.freed.remove(oldest).map_or(0, |block| block.bytes);
            }
            self.shrink_to(room);
        }
        reused
    }

    /// The newest block of this size, which is the likeliest to be in the processor's caches still.
    ///
    /// Failing that, a large request takes the smallest larger block. Otherwise a network whose layers shrink would
    /// hold the sum of each size's own peak.
    fn take(&mut self, bytes: usize, align: usize) -> Option<Allocation> {
        let fits = |allocation: &Allocation| allocation.bytes == bytes && allocation.layout.align() == align;
        let larger = || {
            let spare = bytes.saturating_mul(3).min(MAX_SPARE_BYTES.saturating_sub(SPARE.load(Ordering::Relaxed)));
            let sizes = bytes..=bytes.saturating_add(if bytes >= HUGE_PAGE { spare } else { 0 });
            let candidates = self.freed.iter().enumerate().rev();
            let candidates =
                candidates.filter(|(_, block)| sizes.contains(&block.bytes) && block.layout.align() == align);
            candidates.min_by_key(|(_, block)| block.bytes).map(|(position, _)| position)
        };
        let position = self.freed.iter().rposition(fits).or_else(larger)?;
        self.freed.remove(position).inspect(|allocation| self.bytes -= allocation.bytes)
    }

    fn shrink_to(&mut self, bytes: usize) {
        while (self.bytes > bytes || self.freed.len() > CACHE_BLOCKS)
            && let Some(oldest) = self.freed.pop_front()
        {
            self.bytes -= oldest.bytes;
        }
    }
}

impl Allocation {
    fn new(bytes: usize, align: usize) -> Option<Self> {
        let huge = bytes >= MIN_HUGE_BYTES;
        let boundary = if huge { HUGE_PAGE } else { ALIGNMENT };
        let stagger = if huge { next_stagger() } else { 0 };
        let layout = alloc::Layout::from_size_align(bytes.checked_add(boundary + stagger)?, align).ok()?;
        if huge && !system::could_hold(bytes) {
            return None;
        }
        // SAFETY: the size is not 0.
        let base = NonNull::new(unsafe { alloc::alloc(layout) })?;
        // SAFETY: the steps are shorter than the padding.
        let [aligned, start] =
            [0, stagger].map(|extra| unsafe { base.add(base.addr().get().wrapping_neg() % boundary + extra) });
        if huge {
            system::use_huge_pages(aligned, stagger + bytes);
        }
        Some(Self { base, layout, start, bytes })
    }
}

/// How far into its first huge page a block starts. With equal offsets, the elements that an op uses together
/// would compete for the same sets of every cache.
fn next_stagger() -> usize {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    MADE.fetch_add(1, Ordering::Relaxed) % 8 * (4096 + 13 * ALIGNMENT)
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) }
    }
}
