//! Copies tiles of complex numbers to and from a buffer that stays in the cache.

use super::{
    Tile,
    grid::{Grid, copy_strided},
    same_dtype::copy_words,
    transfer,
    transpose::transpose_blocks,
};
use crate::{
    device::cpu::runtime::{cache::LINE, simd::InstructionSet},
    dtype::DType,
};

/// [`transfer`] between tiles of one dtype, which may be complex.
///
/// # Safety
/// As for [`transfer`].
pub(crate) unsafe fn transfer_complex(from: Tile, to: Tile, extent: [usize; 2]) {
    // SAFETY: the caller's promise. A complex number is only as aligned as its parts.
    unsafe {
        match to.dtype {
            DType::ComplexF32 => copy::<[u32; 2], 2>(from, to, extent),
            DType::ComplexF64 => copy::<[u64; 2], 1>(from, to, extent),
            _ => transfer(from, to, extent),
        }
    }
}

/// A narrow tile is transposed in one sweep along its length, with no prefetching or staging. That takes half the time of
/// [`transpose`](super::transpose::transpose), which is made for tiles that are large both ways.
unsafe fn copy<W: Copy, const N: usize>(from: Tile, to: Tile, extent: [usize; 2]) {
    // SAFETY: the caller's promise, and the processor has the current instruction set.
    unsafe {
        if from.strides[0] != 1 || to.strides[1] != 1 {
            return copy_words::<W, N>(from, to, extent, false);
        }
        let (source, target) = (Grid(from.start.cast::<W>(), from.strides), Grid(to.start.cast::<W>(), to.strides));
        let side = LINE / size_of::<W>();
        let squares @ [rows, columns] = extent.map(|length| length - length % side);
        match InstructionSet::current() {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 | InstructionSet::Avx512 if size_of::<W>() == 8 => sweep_avx2(source, target, squares),
            _ => sweep(source, target, squares, |from, to| transpose_blocks::<W, N>(from, to, [side; 2])),
        }
        copy_strided(source, target, 0..rows, columns..extent[1]);
        copy_strided(source, target, rows..extent[0], 0..extent[1]);
    }
}

/// Calls `transpose` on each square that is one cache line wide.
#[inline(always)]
fn sweep<W: Copy>(source: Grid<W>, target: Grid<W>, [rows, columns]: [usize; 2], transpose: impl Fn(Grid<W>, Grid<W>)) {
    let (source, target) = (Grid(source.0, [1, source.1[1]]), Grid(target.0, [target.1[0], 1]));
    let side = LINE / size_of::<W>();
    for along in (0..rows.max(columns)).step_by(side) {
        for across in (0..rows.min(columns)).step_by(side) {
            let (row, column) = if rows > columns { (along, across) } else { (across, along) };
            transpose(source.starting_at(row, column), target.starting_at(row, column));
        }
    }
}

/// For words of 8 bytes, two rows of four at a time.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn sweep_avx2<W: Copy>(source: Grid<W>, target: Grid<W>, extent: [usize; 2]) {
    use std::arch::x86_64::*;
    // SAFETY: as for `transfer`, and every position is inside its square.
    sweep(source, target, extent, |from, to| unsafe {
        for row in [0, 2, 4, 6] {
            for column in [0, 4] {
                let even = _mm256_loadu2_m128d(from.at(row, column + 2).cast(), from.at(row, column).cast());
                let odd = _mm256_loadu2_m128d(from.at(row, column + 3).cast(), from.at(row, column + 1).cast());
                _mm256_storeu_pd(to.at(row, column).cast(), _mm256_unpacklo_pd(even, odd));
                _mm256_storeu_pd(to.at(row + 1, column).cast(), _mm256_unpackhi_pd(even, odd));
            }
        }
    });
}
