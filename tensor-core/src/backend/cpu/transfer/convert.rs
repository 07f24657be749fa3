//! Copies that change the dtype.

use super::{MOST_CONVERTED, RunCopy, Tile, transfer};
use crate::{
    backend::cpu::{Scratch, Shared, simd::vectorized, tiles::SHORT_ROW},
    dtype::{DType, Element, Scalar, with_element},
};
use half::{bf16, f16};

/// # Safety
/// As for [`transfer`].
#[inline(never)]
pub(super) unsafe fn convert_tile(from: Tile, to: Tile, extent @ [rows, columns]: [usize; 2]) {
    let convert = converter(from.dtype, to.dtype);
    // SAFETY: the caller's promise. Each half of the scratch holds `MOST_CONVERTED` elements of the widest dtype.
    unsafe {
        if from.is_packed(extent) && to.is_packed(extent) {
            return convert(from.start, to.start, rows * columns);
        }
        if from.strides[1] == 1 && to.strides[1] == 1 && columns >= SHORT_ROW {
            return (0..rows).for_each(|row| convert(from.row(row).start, to.row(row).start, columns));
        }
        assert!(rows * columns <= MOST_CONVERTED);
        let mut scratch = Scratch::new();
        let gathered = Tile::packed(scratch.start(), from.dtype, columns);
        let converted = Tile::packed(gathered.start.add(Scratch::BYTES / 2), to.dtype, columns);
        transfer(from, gathered, extent);
        convert(gathered.start, converted.start, rows * columns);
        transfer(converted, to, extent);
    }
}

pub(super) fn converter(from: DType, to: DType) -> RunCopy {
    macro_rules! each {
        ($convert:expr) => {
            // SAFETY: the contract of `RunCopy`, and the function takes and gives the types of these dtypes.
            (|from, to, length| unsafe { each(from, to, length, $convert) }) as RunCopy
        };
    }
    match (from, to) {
        (DType::F16, DType::F32) => f16s::widen,
        (DType::F32, DType::F16) => f16s::narrow,
        (DType::BF16, DType::F32) => each!(|bits: u16| u32::from(bits) << 16),
        (DType::F32, DType::BF16) => each!(round_to_bf16),
        _ => with_element!(from, S => with_element!(to, D => each!(cast::<S, D>))),
    }
}

#[inline(always)]
fn cast<S: Element, D: Element>(value: S) -> D {
    Into::<Scalar>::into(value).to()
}

/// As `bf16::from_f32`, with no branch.
#[inline(always)]
fn round_to_bf16(value: f32) -> bf16 {
    const QUIET: u32 = 1 << 22;
    let bits = value.to_bits();
    let rounded = if value.is_nan() { bits | QUIET } else { bits.wrapping_add(0x7FFF + (bits >> 16 & 1)) };
    bf16::from_bits((rounded >> 16) as u16)
}

/// A plain `while` loop, since iterators would be compiled again for each pair of types.
unsafe fn each<S: Copy, D>(from: *mut u8, to: *mut u8, length: usize, convert: impl Fn(S) -> D) {
    // SAFETY: the contract of `RunCopy`.
    let to = unsafe { Shared(to.cast::<D>()).write(0, length) };
    vectorized!(writing to, {
        let mut position = 0;
        while position < to.len() {
            // SAFETY: as above.
            to[position].write(convert(unsafe { *from.cast::<S>().add(position) }));
            position += 1;
        }
    });
}

/// [`RunCopy`]s between `f16` and `f32`, by the processor's own instructions.
#[cfg(target_arch = "x86_64")]
mod f16s {
    use super::{each, f16};
    use crate::backend::cpu::simd::InstructionSet;
    use std::arch::x86_64::*;

    /// Defines one from what it does to 16 elements with AVX-512, to 8 with F16C, and to one.
    macro_rules! run_copy {
        ($name:ident($from:ident: $From:ty, $to:ident: $To:ty): $sixteen:expr, $eight:expr, $one:path) => {
            pub(super) unsafe fn $name(from: *mut u8, to: *mut u8, length: usize) {
                run_copy!(@ avx512 "avx512f" 16 ($from: $From, $to: $To) $sixteen);
                run_copy!(@ f16c "avx,f16c" 8 ($from: $From, $to: $To) $eight);
                let (from, to) = (from.cast::<$From>(), to.cast::<$To>());
                // SAFETY: the contract of `RunCopy`, and every set but the portable one has F16C.
                unsafe {
                    let done = match InstructionSet::current() {
                        InstructionSet::Avx512 => avx512(from, to, length),
                        InstructionSet::Avx2 => f16c(from, to, length),
                        InstructionSet::Portable => 0,
                    };
                    if done < length {
                        each(from.add(done).cast(), to.add(done).cast(), length - done, $one);
                    }
                }
            }
        };
        (@ $name:ident $features:literal $lanes:literal ($from:ident: $From:ty, $to:ident: $To:ty) $vector:expr) => {
            #[target_feature(enable = $features)]
            unsafe fn $name(from: *mut $From, to: *mut $To, length: usize) -> usize {
                for start in (0..length / $lanes).map(|vector| vector * $lanes) {
                    let ($from, $to) = (from.wrapping_add(start), to.wrapping_add(start));
                    // SAFETY: both runs hold this vector.
                    unsafe { $vector };
                }
                length - length % $lanes
            }
        };
    }
    run_copy!(widen(from: f16, to: f32):
        _mm512_storeu_ps(to, _mm512_cvtph_ps(_mm256_loadu_si256(from.cast()))),
        _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm_loadu_si128(from.cast()))),
        f16::to_f32);
    run_copy!(narrow(from: f32, to: f16):
        _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm512_loadu_ps(from))),
        _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_loadu_ps(from))),
        f16::from_f32);
}

/// [`RunCopy`]s between `f16` and `f32`, by `half`'s conversions of slices.
#[cfg(not(target_arch = "x86_64"))]
mod f16s {
    use super::{Shared, f16};
    use half::slice::HalfFloatSliceExt;

    pub(super) unsafe fn widen(from: *mut u8, to: *mut u8, length: usize) {
        // SAFETY: the contract of `RunCopy`.
        unsafe { Shared::<f16>(from.cast()).read(0, length).convert_to_f32_slice(zeroed(to, length)) }
    }

    pub(super) unsafe fn narrow(from: *mut u8, to: *mut u8, length: usize) {
        // SAFETY: the contract of `RunCopy`.
        unsafe { zeroed::<f16>(to, length).convert_from_f32_slice(Shared(from.cast()).read(0, length)) }
    }

    /// `half` wants its output initialised.
    unsafe fn zeroed<'a, T>(start: *mut u8, length: usize) -> &'a mut [T] {
        // SAFETY: the run is writable, and zero bits are a valid float.
        unsafe {
            start.cast::<T>().write_bytes(0, length);
            std::slice::from_raw_parts_mut(start.cast(), length)
        }
    }
}
