//! Prefetching and non-temporal stores, and when each pays. They change no result.
//!
//! The thresholds were measured on x86-64. Other processors prefetch as Intel's do.

use super::simd::InstructionSet;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::sync::atomic::{AtomicU8, Ordering};

/// The bytes of a cache line, and of the widest vector.
pub(crate) const LINE: usize = 64;
/// A kernel that touches at most this many bytes is likely to find them in L2.
pub(crate) const FITS_L2: usize = 1 << 20;
/// A kernel that touches this many bytes finds few of them in L2.
pub(crate) const EXCEEDS_L2: usize = 4 << 20;
/// A kernel that touches this many bytes evicts its own first results even from L3.
pub(crate) const EXCEEDS_L3: usize = 32 << 20;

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

/// The bytes that [`prefetch_burst`] asks for at once. A core can have only a few cache misses in flight, so a short
/// burst overlaps with arithmetic, and a long one would stall it.
pub(crate) const BURST: usize = 4 * LINE;

/// Prefetches [`BURST`] bytes from `start` on.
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

/// How far ahead a loop over contiguous memory prefetches, and into which cache.
#[derive(Clone, Copy)]
pub(crate) struct Lookahead {
    pub(crate) bytes: usize,
    /// Otherwise into L2.
    pub(crate) into_l1: bool,
}

impl Lookahead {
    /// On Zen 4, a fused formula takes a third less time if it prefetches into L2.
    pub(crate) fn best() -> Self {
        if is_amd() { Self { bytes: 4096, into_l1: false } } else { Self { bytes: 1536, into_l1: true } }
    }

    /// Prefetches a burst for a loop that has reached `address`.
    #[inline(always)]
    pub(crate) fn prefetch(self, address: *const u8) {
        let ahead = address.wrapping_add(self.bytes);
        if self.into_l1 { prefetch_burst::<true>(ahead) } else { prefetch_burst::<false>(ahead) }
    }
}

/// The fewest bytes that a kernel must touch for software prefetching to pay. From AMD's L3 the hardware prefetcher
/// keeps up, and from Intel's it does not.
pub(crate) fn min_bytes_to_prefetch() -> usize {
    if is_amd() { EXCEEDS_L3 } else { FITS_L2 }
}

/// Whether a loop that only reads one contiguous array gains by prefetching it. On Zen 4 it loses up to a quarter.
pub(crate) fn should_prefetch_reads() -> bool {
    !is_amd()
}

/// The widest instruction set to use for plain arithmetic that writes this many bytes, or `None` for no limit. On
/// Zen 4, a loop that is bound by L3 takes 5% less time with 256-bit vectors.
pub(crate) fn widest_for_arithmetic(bytes: usize) -> Option<InstructionSet> {
    ((FITS_L2..EXCEEDS_L3).contains(&bytes) && is_amd()).then_some(InstructionSet::Avx2)
}

/// Whether to [`stream`] the contiguous results of a kernel that touches this many bytes. A large add takes a third
/// less time that way on Zen 4 and a fifth less on Ice Lake, but a sixth more on Skylake. The short rows of a transposed
/// tile gain on Zen 4 and Emerald Rapids, but not on Ice Lake. Debug builds always stream, so that tests reach the path.
pub(crate) fn should_stream(bytes: usize, is_transposed: bool) -> bool {
    let gains = || is_amd() || if is_transposed { is_sapphire_rapids_or_later() } else { !is_skylake_server() };
    bytes >= EXCEEDS_L3 && ((cfg!(target_arch = "x86_64") && gains()) || cfg!(debug_assertions))
}

/// Only that family has AVX-512 without VBMI.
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

/// A store fence. Without it, other threads may not see this thread's non-temporal stores, even after synchronising.
#[inline]
pub(crate) fn finish_streaming() {
    // SAFETY: every x86-64 processor has this instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        _mm_sfence()
    };
}
