//! Picks the widest vector instructions that the processor has, at run time.
//!
//! Loops are plain Rust that the compiler vectorises. Every instruction set takes the same steps in the same
//! order, so all give the same bits.

use std::sync::atomic::{AtomicU8, Ordering};

/// A set of vector instructions that loops are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum InstructionSet {
    /// What every processor of the target has: SSE2 on x86-64, and NEON on AArch64.
    Portable = 1,
    /// AVX2, FMA and F16C.
    Avx2,
    /// AVX-512 F, BW, DQ and VL.
    Avx512,
}

/// 0 until the first kernel asks.
static CHOSEN: AtomicU8 = AtomicU8::new(0);

impl InstructionSet {
    #[inline(always)]
    pub(crate) fn current() -> Self {
        match CHOSEN.load(Ordering::Relaxed) {
            1 => Self::Portable,
            2 => Self::Avx2,
            3 => Self::Avx512,
            _ => Self::Avx512.use_at_most(),
        }
    }

    /// Holds all later kernels to this set, so that tests reach every path. Returns the set now in use.
    #[cold]
    pub fn use_at_most(self) -> Self {
        let chosen = self.min(Self::widest());
        CHOSEN.store(chosen as u8, Ordering::Relaxed);
        chosen
    }

    fn widest() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("f16c") {
                let avx512 = has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
                // An unoptimised build would gain too little to repay compiling its matrix kernels again.
                return if avx512 && !cfg!(unoptimized) { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Portable
    }
}

/// Runs `$body` compiled for the current instruction set. Whatever it calls must be `#[inline(always)]`.
///
/// A `read_only` loop waits on memory, which 256-bit loads stream a tenth faster than 512-bit ones do on Zen 4.
/// A loop that is `writing` to a slice is told that nothing else reaches it, and so tests for no overlap.
macro_rules! vectorized {
    (read_only $body:expr) => {
        vectorized!(@ false, (), _, $body)
    };
    (writing $out:ident, $body:expr) => {
        vectorized!(@ true, &mut *$out, $out, $body)
    };
    (@ $wide:literal, $argument:expr, $parameter:pat, $body:expr) => {
        $crate::device::cpu::runtime::simd::dispatch::<$wide, _, _>(
            $argument,
            #[inline(always)]
            move |$parameter| $body,
        )
    };
    ($body:expr) => {
        vectorized!(@ true, (), _, $body)
    };
}
pub(crate) use vectorized;

/// An unsafe function that must be `#[inline(always)]`, compiled for each instruction set in order. It is for callers
/// that choose once and call often.
macro_rules! for_each_set {
    (<$T:ident: $Bound:path> |$($name:ident: $Type:ty),*| $function:path) => {{
        for_each_set!(@ portable <$T: $Bound> ($($name: $Type),*) $function);
        cfg_select! {
            all(target_arch = "x86_64", not(unoptimized)) => {{
                for_each_set!(@ avx2 "avx2,fma" <$T: $Bound> ($($name: $Type),*) $function);
                for_each_set!(@ avx512 "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl" <$T: $Bound> ($($name: $Type),*) $function);
                [portable::<$T>, avx2::<$T>, avx512::<$T>]
            }}
            _ => { [portable::<$T>; 3] }
        }
    }};
    (@ $set:ident $($features:literal)? <$T:ident: $Bound:path> ($($name:ident: $Type:ty),*) $function:path) => {
        #[inline]
        $(#[target_feature(enable = $features)])?
        unsafe fn $set<$T: $Bound>($($name: $Type),*) {
            // SAFETY: the caller's promise.
            unsafe { $function($($name),*) }
        }
    };
}
pub(crate) use for_each_set;

#[inline(always)]
pub(crate) fn dispatch<const WIDE: bool, A, R>(argument: A, body: impl FnOnce(A) -> R) -> R {
    #[cfg(all(target_arch = "x86_64", not(unoptimized)))]
    {
        // These cannot be inlined. The hint has them compiled with their callers, and not all on one thread.
        #[inline]
        #[target_feature(enable = "avx2,fma")]
        fn avx2<A, R>(argument: A, body: impl FnOnce(A) -> R) -> R {
            body(argument)
        }
        #[inline]
        #[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
        fn avx512<A, R>(argument: A, body: impl FnOnce(A) -> R) -> R {
            body(argument)
        }
        match InstructionSet::current() {
            // SAFETY: `current` is never wider than what the processor has.
            InstructionSet::Avx512 if WIDE => return unsafe { avx512(argument, body) },
            // SAFETY: as above.
            InstructionSet::Avx512 | InstructionSet::Avx2 => return unsafe { avx2(argument, body) },
            InstructionSet::Portable => {}
        }
    }
    #[inline(never)]
    fn portable<A, R>(argument: A, body: impl FnOnce(A) -> R) -> R {
        body(argument)
    }
    portable(argument, body)
}
