//! Copies from contiguous columns to contiguous rows.

use super::grid::{Grid, VECTOR, copy_strided};
use crate::device::cpu::runtime::{
    cache::{self, LINE},
    simd::InstructionSet,
};
use std::mem::MaybeUninit;

/// Transposes in squares one cache line wide, so that each line is touched once. Otherwise, with a stride that is a
/// power of two, a column's lines would evict each other. A vector holds `N` words.
///
/// # Safety
/// As for [`super::transfer`], and for [`cache::stream`] if it `streams`.
pub(super) unsafe fn transpose<W: Copy, const N: usize>(
    source: Grid<W>,
    target: Grid<W>,
    extent: [usize; 2],
    streams: bool,
) {
    let (side, [rows, columns]) = (LINE / size_of::<W>(), extent.map(|length| length - length % N));
    let streams = streams && (target.0.addr() | (target.1[0].unsigned_abs() * size_of::<W>())).is_multiple_of(LINE);
    let has_avx512 = matches!(size_of::<W>(), 4 | 8) && InstructionSet::current() == InstructionSet::Avx512;
    let mut lines = MaybeUninit::<[[u64; LINE / 8]; LINE]>::uninit();
    let square = Grid(lines.as_mut_ptr().cast::<W>(), [side as isize, 1]);
    // SAFETY: the caller's promise, and `lines` holds a square of the narrowest words.
    unsafe {
        for column in (0..columns).step_by(side) {
            for row in (0..rows).step_by(side) {
                let (from, to) = (source.starting_at(row, column), target.starting_at(row, column));
                if rows - row < side || columns - column < side {
                    transpose_blocks::<W, N>(from, to, [side.min(rows - row), side.min(columns - column)]);
                    continue;
                }
                // The hardware prefetcher does not follow such large strides.
                for step in 0..side {
                    cache::prefetch::<false>(from.at(0, side + step).cast());
                    if !streams {
                        cache::prefetch::<false>(to.at(step, side).cast());
                    }
                }
                if has_avx512 {
                    #[cfg(target_arch = "x86_64")]
                    transpose_avx512(from, to, streams);
                    continue;
                }
                transpose_blocks::<W, N>(from, square, [side; 2]);
                for step in 0..side {
                    let (line, place) = (square.at(step, 0).cast::<u8>(), to.at(step, 0).cast::<u8>());
                    if streams { cache::stream(line, place, LINE) } else { place.copy_from_nonoverlapping(line, LINE) }
                }
            }
        }
        if [rows, columns] != extent {
            copy_strided(source, target, 0..rows, columns..extent[1]);
            copy_strided(source, target, rows..extent[0], 0..extent[1]);
        }
    }
}

/// [`transpose`] for one square of words of 4 or 8 bytes, with a vector for each line.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
#[allow(clippy::needless_range_loop, reason = "the loops must unroll completely")]
unsafe fn transpose_avx512<W: Copy>(source: Grid<W>, target: Grid<W>, streams: bool) {
    use std::arch::x86_64::*;
    let side = (LINE / size_of::<W>()).min(16);
    // What `interleave` takes from the first halves, as lanes of 4 bytes in two vectors.
    let first = match size_of::<W>() {
        4 => _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
        _ => _mm512_setr_epi32(0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23),
    };
    let halves = [first, _mm512_add_epi32(first, _mm512_set1_epi32(8))];
    let mut lines = [_mm512_setzero_si512(); 16];
    for step in 0..side {
        // SAFETY: as for `transpose`.
        lines[step] = unsafe { _mm512_loadu_si512(source.at(0, step).cast()) };
    }
    for _ in 0..side.ilog2() {
        let before = lines;
        for step in 0..side {
            lines[step] = _mm512_permutex2var_epi32(before[step / 2], halves[step % 2], before[(step + side) / 2]);
        }
    }
    for step in 0..side {
        let place = target.at(step, 0).cast();
        // SAFETY: as for `transpose`, and only aligned lines are streamed.
        unsafe {
            if streams { _mm512_stream_si512(place, lines[step]) } else { _mm512_storeu_si512(place, lines[step]) }
        }
    }
}

/// [`transpose`] by `N` by `N` blocks in registers. Both sides must be multiples of `N`.
#[inline(always)]
pub(super) unsafe fn transpose_blocks<W: Copy, const N: usize>(
    source: Grid<W>,
    target: Grid<W>,
    [rows, columns]: [usize; 2],
) {
    let (source, target) = (Grid(source.0, [1, source.1[1]]), Grid(target.0, [target.1[0], 1]));
    for column in (0..columns / N).map(|block| block * N) {
        for row in (0..rows / N).map(|block| block * N) {
            // SAFETY: as for `transpose`.
            let read = |step: usize| unsafe { source.at(row, column + step).cast::<[W; N]>().read() };
            let mut block: [[W; N]; N] = std::array::from_fn(read);
            // Each round of interleaving moves one bit of a word's row number into its column number.
            for _ in 0..N.ilog2() {
                block = std::array::from_fn(|step| interleave(block[step / 2], block[step / 2 + N / 2], step % 2));
            }
            for (step, words) in block.into_iter().enumerate() {
                // SAFETY: as for `transpose`.
                unsafe { target.at(row + step, column).cast::<[W; N]>().write(words) };
            }
        }
    }
}

/// Alternates words of `left` and `right`, from the low `half` (0) or the high one (1) of each.
#[inline(always)]
fn interleave<W: Copy, const N: usize>(left: [W; N], right: [W; N], half: usize) -> [W; N] {
    const { assert!(N * size_of::<W>() == VECTOR) };
    // SAFETY: every x86-64 processor has these instructions, and the arrays are plain words that fill a vector.
    #[cfg(target_arch = "x86_64")]
    return unsafe {
        use std::{arch::x86_64::*, mem::transmute_copy};
        let (left, right) = (transmute_copy(&left), transmute_copy(&right));
        transmute_copy(&match (size_of::<W>(), half) {
            (1, 0) => _mm_unpacklo_epi8(left, right),
            (1, _) => _mm_unpackhi_epi8(left, right),
            (2, 0) => _mm_unpacklo_epi16(left, right),
            (2, _) => _mm_unpackhi_epi16(left, right),
            (4, 0) => _mm_unpacklo_epi32(left, right),
            (4, _) => _mm_unpackhi_epi32(left, right),
            (_, 0) => _mm_unpacklo_epi64(left, right),
            (_, _) => _mm_unpackhi_epi64(left, right),
        })
    };
    // SAFETY: as above, for AArch64.
    #[cfg(target_arch = "aarch64")]
    return unsafe {
        use std::{arch::aarch64::*, mem::transmute_copy};
        macro_rules! zip {
            ($zip:ident) => {
                transmute_copy(&$zip(transmute_copy(&left), transmute_copy(&right)))
            };
        }
        match (size_of::<W>(), half) {
            (1, 0) => zip!(vzip1q_u8),
            (1, _) => zip!(vzip2q_u8),
            (2, 0) => zip!(vzip1q_u16),
            (2, _) => zip!(vzip2q_u16),
            (4, 0) => zip!(vzip1q_u32),
            (4, _) => zip!(vzip2q_u32),
            (_, 0) => zip!(vzip1q_u64),
            (_, _) => zip!(vzip2q_u64),
        }
    };
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    std::array::from_fn(|word| [left, right][word % 2][half * N / 2 + word / 2])
}
