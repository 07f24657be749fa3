//! Copies that keep the dtype, and so move plain words of its size.

use super::{
    Tile,
    grid::{Grid, VECTOR, copy_strided},
    transpose::transpose,
};
use crate::device::cpu::runtime::{
    cache::{self, LINE},
    simd::vectorized,
};

/// Rows of at most this many bytes are not worth a call to `memcpy` each.
const SHORT_COPY: usize = 8 * LINE;

/// Copies a tile of words, of which a vector holds `N`. `streams` asks for non-temporal stores.
///
/// # Safety
/// As for [`super::transfer`], and for [`cache::stream`] if it `streams`.
pub(super) unsafe fn copy_words<W: Copy, const N: usize>(from: Tile, to: Tile, extent: [usize; 2], streams: bool) {
    let (source, target) = (Grid(from.start.cast::<W>(), from.strides), Grid(to.start.cast::<W>(), to.strides));
    let ([rows, columns], bytes) = (extent, extent[1] * size_of::<W>());
    // SAFETY: the caller's promise; every position below is inside the tile.
    unsafe {
        match (from.strides, to.strides[1]) {
            ([1, across], 1) if !matches!(across, 0 | 1) => transpose::<W, N>(source, target, extent, streams),
            _ if columns < N.max(4) => copy_strided(source, target, 0..rows, 0..columns),
            ([_, 1], 1) if streams => {
                (0..rows).for_each(|row| cache::stream(source.at(row, 0).cast(), target.at(row, 0).cast(), bytes))
            }
            ([_, 1], 1) if bytes > SHORT_COPY => {
                (0..rows).for_each(|row| target.at(row, 0).copy_from_nonoverlapping(source.at(row, 0), columns))
            }
            ([_, 0 | 1], 1) if bytes < LINE => by_vectors::<W, N, 1>(source, target, extent),
            ([_, 0 | 1], 1) => by_vectors::<W, N, { LINE / VECTOR }>(source, target, extent),
            ([_, 2], 1) if const { size_of::<W>() >= 4 } => {
                (0..rows).for_each(|row| every_other(source.at(row, 0), target.at(row, 0), columns))
            }
            _ => copy_strided(source, target, 0..rows, 0..columns),
        }
    }
}

/// Reads one part of each complex number. With a constant stride, the compiler vectorises that.
unsafe fn every_other<W: Copy>(from: *const W, to: *mut W, length: usize) {
    let mut position = 0;
    while position < length {
        // SAFETY: as for `copy_words`.
        unsafe { to.add(position).write(from.add(2 * position).read()) };
        position += 1;
    }
}

/// Writes contiguous rows `VECTORS` at a time, from rows that are contiguous or repeat one word.
unsafe fn by_vectors<W: Copy, const N: usize, const VECTORS: usize>(
    source: Grid<W>,
    target: Grid<W>,
    [rows, columns]: [usize; 2],
) {
    // The last group overlaps the one before it, which is quicker than finishing word by word.
    let (last, repeats) = (columns - N * VECTORS, source.1[1] == 0);
    // SAFETY: as for `copy_words`.
    vectorized!(unsafe {
        for row in 0..rows {
            let (from, to, mut column) = (source.at(row, 0), target.at(row, 0), 0);
            let word = from.read();
            loop {
                let group = to.add(column).cast::<[[W; N]; VECTORS]>();
                if repeats {
                    group.write([[word; N]; VECTORS]);
                } else {
                    group.copy_from_nonoverlapping(from.add(column).cast(), 1);
                }
                if column == last {
                    break;
                }
                column = last.min(column + N * VECTORS);
            }
        }
    });
}
