//! Picks the widest vector instructions that the processor has, at run time.
//!
//! Loops are plain Rust that the compiler vectorises. Every instruction set takes the same steps in the same
//! order, so all give the same bits.

use std::sync::atomic::{AtomicU8, Ordering};

/// A set of vector instructions that loops are compiled for, in order of width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum InstructionSet {
    /// Plain Rust, compiled for what every processor of the target has.
    Portable = 1,
    /// NEON. Every AArch64 processor has it, so only kernels that use intrinsics differ from the portable ones.
    Neon,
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
            #[cfg(target_arch = "aarch64")]
            2 => Self::Neon,
            #[cfg(target_arch = "x86_64")]
            3 => Self::Avx2,
            #[cfg(target_arch = "x86_64")]
            4 => Self::Avx512,
            _ => Self::Avx512.use_at_most(),
        }
    }

    /// Limits all later kernels to this set or a narrower one, so that tests reach every path. Returns the set chosen.
    #[cold]
    pub fn use_at_most(self) -> Self {
        let chosen = match self.min(Self::widest()) {
            Self::Neon if !cfg!(target_arch = "aarch64") => Self::Portable,
            set => set,
        };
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
        if cfg!(target_arch = "aarch64") { Self::Neon } else { Self::Portable }
    }

    /// The index of this set's function in the array that [`for_each_set`] makes.
    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        match self {
            Self::Portable | Self::Neon => 0,
            Self::Avx2 => 1,
            Self::Avx512 => 2,
        }
    }

    /// How many vector registers a kernel can keep values in.
    pub(crate) const fn registers(self) -> usize {
        match self {
            Self::Portable | Self::Avx2 => 16,
            Self::Neon | Self::Avx512 => 32,
        }
    }
}

/// Runs `$body` compiled for the current instruction set. Whatever it calls must be `#[inline(always)]`.
///
/// A `read_only` loop waits on memory, which 256-bit loads stream a tenth faster than 512-bit ones do on Zen 4.
/// `writing` passes the output slice as a `&mut` argument, so the compiler needs no run-time check for overlap.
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

/// Compiles an unsafe `#[inline(always)]` function for each instruction set, into an array of function pointers to be
/// indexed by [`InstructionSet::index`]. It is for callers that choose once and call often.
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
        // These cannot be inlined. `#[inline]` puts them in their callers' codegen units, which compile in parallel.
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
            InstructionSet::Portable | InstructionSet::Neon => {}
        }
    }
    #[inline(never)]
    fn portable<A, R>(argument: A, body: impl FnOnce(A) -> R) -> R {
        body(argument)
    }
    portable(argument, body)
}
