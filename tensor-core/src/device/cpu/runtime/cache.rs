//! Hints to the processor's caches, for kernels whose data does not fit in them. They change no result.

use super::simd::InstructionSet;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::sync::atomic::{AtomicU8, Ordering};

/// A cache line, and the widest vector.
pub(crate) const LINE: usize = 64;
/// A kernel that touches no more than this many bytes is likely to find them in its cores' own caches.
pub(crate) const WITHIN_CORE: usize = 1 << 20;
/// A kernel that touches this many bytes finds little of them in its cores' own caches.
pub(crate) const BEYOND_CORE: usize = 4 << 20;
/// A kernel that touches this many bytes pushes its own first results out of the shared cache too.
pub(crate) const BEYOND_CACHE: usize = 32 << 20;

/// Prefetches the line at `address`, which need not be valid, into L1 if `L1` and otherwise into L2.
#[inline(always)]
pub(crate) fn prefetch<const L1: bool>(address: *const u8) {
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        if L1 { _mm_prefetch::<_MM_HINT_T0>(address.cast()) } else { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }
    // SAFETY: a prefetch never faults, and changes no register or memory. Its intrinsic is not stable.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        if L1 {
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
        } else {
            std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
        }
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// What one call of [`prefetch_burst`] covers. A processor can wait for only a few lines at once, so short bursts
/// overlap with arithmetic where long ones would stall it.
pub(crate) const BURST: usize = 4 * LINE;

/// As [`prefetch`], for [`BURST`] bytes from `start` on.
#[inline(always)]
pub(crate) fn prefetch_burst<const L1: bool>(start: *const u8) {
    // Unoptimised loops gain nothing, and would each compile their own copy.
    if cfg!(unoptimized) {
        return;
    }
    prefetch::<L1>(start);
    prefetch::<L1>(start.wrapping_add(LINE));
    prefetch::<L1>(start.wrapping_add(2 * LINE));
    prefetch::<L1>(start.wrapping_add(3 * LINE));
}

/// How a loop over long runs prefetches.
#[derive(Clone, Copy)]
pub(crate) struct Lookahead {
    pub(crate) bytes: usize,
    /// As for [`prefetch`].
    pub(crate) is_near: bool,
}

impl Lookahead {
    /// On Zen 4, a fused formula takes a third less time with the second-level cache.
    pub(crate) fn best() -> Self {
        if is_amd() { Self { bytes: 4096, is_near: false } } else { Self { bytes: 1536, is_near: true } }
    }

    /// Prefetches a burst for a loop that has reached `address`.
    #[inline(always)]
    pub(crate) fn prefetch(self, address: *const u8) {
        let ahead = address.wrapping_add(self.bytes);
        if self.is_near { prefetch_burst::<true>(ahead) } else { prefetch_burst::<false>(ahead) }
    }
}

/// The bytes from which a kernel of long loops gains by prefetching. AMD's shared cache is quick enough for the
/// processor's own prefetcher, and Intel's is not.
pub(crate) fn beyond_prefetcher() -> usize {
    if is_amd() { BEYOND_CACHE } else { WITHIN_CORE }
}

/// Whether a loop that only reads one long run gains by prefetching it. On Zen 4 it loses up to a quarter.
pub(crate) fn prefetches_reads() -> bool {
    !is_amd()
}

/// The widest set for a loop of plain arithmetic that writes this many bytes. On Zen 4, one that waits on the shared
/// cache takes a twentieth less time with 256 bits. `None` if any will do.
pub(crate) fn widest_for_arithmetic(bytes: usize) -> Option<InstructionSet> {
    ((WITHIN_CORE..BEYOND_CACHE).contains(&bytes) && is_amd()).then_some(InstructionSet::Avx2)
}

/// Whether to [`stream`] the contiguous results of a kernel that touches this many bytes. A large add takes a third
/// less time that way on Zen 4 and a fifth less on Ice Lake, but a sixth more on Skylake. The short rows of a tile that
/// `is_transposed` gain on Zen 4 and Emerald Rapids, but not on Ice Lake. Tests take the path on any processor.
pub(crate) fn streams_runs(bytes: usize, is_transposed: bool) -> bool {
    let gains = || is_amd() || if is_transposed { is_sapphire_rapids_or_later() } else { !is_skylake_server() };
    bytes >= BEYOND_CACHE && ((cfg!(target_arch = "x86_64") && gains()) || cfg!(debug_assertions))
}

/// Only that family has AVX-512 without its byte permutes.
fn is_skylake_server() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512f") && !is_x86_feature_detected!("avx512vbmi");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

fn is_sapphire_rapids_or_later() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512fp16");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

pub(crate) fn is_amd() -> bool {
    // 0 until it is known. A `LazyLock` that one thread was filling at a `fork` would hang the child.
    static VENDOR: AtomicU8 = AtomicU8::new(0);
    const AMD: u8 = 1;
    const OTHER: u8 = 2;
    #[cold]
    fn identify() -> u8 {
        #[cfg(target_arch = "x86_64")]
        let vendor = if __cpuid(0).ebx.to_le_bytes() == *b"Auth" { AMD } else { OTHER };
        #[cfg(not(target_arch = "x86_64"))]
        let vendor = OTHER;
        VENDOR.store(vendor, Ordering::Relaxed);
        vendor
    }
    match VENDOR.load(Ordering::Relaxed) {
        0 => identify() == AMD,
        vendor => vendor == AMD,
    }
}

/// Copies bytes with non-temporal stores, which write whole lines to memory without first reading them. Only x86-64
/// needs to be told: ARM cores detect such writes, so elsewhere this is a plain copy.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`]. This thread must call [`finish_streaming`] before anything uses the copy.
#[inline(always)]
pub(crate) unsafe fn stream(from: *const u8, to: *mut u8, bytes: usize) {
    let head = if cfg!(target_arch = "x86_64") { (to.addr().wrapping_neg() % LINE).min(bytes) } else { bytes };
    let tail = bytes - (bytes - head) % LINE;
    // SAFETY: the caller's promise, and between the head and the tail `to` is aligned.
    unsafe {
        if head > 0 {
            to.copy_from_nonoverlapping(from, head);
        }
        #[cfg(target_arch = "x86_64")]
        for line in (head..tail).step_by(LINE) {
            for offset in [line, line + 16, line + 32, line + 48] {
                _mm_stream_si128(to.add(offset).cast(), _mm_loadu_si128(from.add(offset).cast()));
            }
        }
        if tail < bytes {
            to.add(tail).copy_from_nonoverlapping(from.add(tail), bytes - tail);
        }
    }
}

/// Makes what this thread has streamed as visible as its other writes are.
#[inline]
pub(crate) fn finish_streaming() {
    // SAFETY: every x86-64 processor has this instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        _mm_sfence()
    };
}
