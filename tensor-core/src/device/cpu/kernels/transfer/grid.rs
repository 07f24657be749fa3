//! A tile seen as unsigned integers (words) of its elements' size, and the copy that works for any strides.

use std::ops::Range;

/// The bytes of the vectors that every target has.
pub(super) const VECTOR: usize = 16;

/// The first word, and the strides from row to row and from column to column.
#[derive(Clone, Copy)]
pub(super) struct Grid<W>(pub(super) *mut W, pub(super) [isize; 2]);

impl<W: Copy> Grid<W> {
    #[inline(always)]
    pub(super) fn at(self, row: usize, column: usize) -> *mut W {
        self.0.wrapping_offset(row as isize * self.1[0] + column as isize * self.1[1])
    }

    #[inline(always)]
    pub(super) fn starting_at(self, row: usize, column: usize) -> Self {
        Self(self.at(row, column), self.1)
    }
}

/// # Safety
/// As for [`super::transfer`].
pub(super) unsafe fn copy_strided<W: Copy>(
    source: Grid<W>,
    target: Grid<W>,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let (source, target) =
        (source.starting_at(rows.start, columns.start), target.starting_at(rows.start, columns.start));
    // The longer side goes innermost.
    let inner = usize::from(columns.len() >= rows.len().min(8));
    let (lengths, outer) = ([rows.len(), columns.len()], 1 - inner);
    for line in 0..lengths[outer] as isize {
        let mut from = source.0.wrapping_offset(line * source.1[outer]);
        let mut to = target.0.wrapping_offset(line * target.1[outer]);
        for _ in 0..lengths[inner] {
            // SAFETY: the caller's promise.
            unsafe { to.write(from.read()) };
            (from, to) = (from.wrapping_offset(source.1[inner]), to.wrapping_offset(target.1[inner]));
        }
    }
}
