//! A few rows of a matrix product, summed in registers from operands that are read where they lie.
//!
//! A list of offsets stands in for the inner axis, so a convolution is such a product without its im2col matrix.

use super::block::Block;
use crate::device::cpu::runtime::{
    cache::prefetch,
    vector::{Packed, Vector, VectorKernel},
};

/// The most rows of a panel.
pub(crate) const ROWS: usize = 8;

/// `out[row][column]` is `initial[row]` plus the sum, over `[i, j]` in `steps`, of `left[row][i] * right[j + column]`.
pub(crate) struct Panel<'a, T> {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) steps: &'a [[isize; 2]],
    /// Past `rows`, these repeat a row that exists.
    pub(crate) left: [*const T; ROWS],
    pub(crate) right: *const T,
    pub(crate) initial: [T; ROWS],
    pub(crate) out: *mut T,
    pub(crate) out_stride: usize,
    /// Whether the sum is added to what `out` holds.
    pub(crate) accumulates: bool,
}

/// One value for each row of a panel that has `rows`.
#[inline(always)]
pub(crate) fn per_row<T>(rows: usize, value: impl Fn(usize) -> T) -> [T; ROWS] {
    std::array::from_fn(|row| value(row.min(rows - 1)))
}

impl<T: Packed> Panel<'_, T> {
    /// # Safety
    /// The panel describes valid memory, and `out` overlaps no operand.
    pub(crate) unsafe fn multiply(&self) {
        // SAFETY: the caller's promise.
        unsafe { T::run(self) }
    }
}

impl<T> VectorKernel<T> for Panel<'_, T> {
    #[inline(always)]
    unsafe fn run<V: Vector<Element = T>>(&self) {
        // SAFETY: the caller's promise. The sums and their operands fit in the registers.
        unsafe { if const { V::SET.registers() == 32 } { strips::<V, ROWS>(self) } else { strips::<V, 4>(self) } }
    }
}

/// Covers the panel with blocks of up to `TALLEST` rows by three vectors.
#[inline(always)]
unsafe fn strips<V: Vector, const TALLEST: usize>(panel: &Panel<'_, V::Element>) {
    let mut column = 0;
    while column < panel.columns {
        // Two blocks of two vectors are faster than one of three and one of one.
        let vectors = match (panel.columns - column).div_ceil(V::LANES) {
            4 => 2,
            rest => rest.min(3),
        };
        let mut row = 0;
        while row < panel.rows {
            // SAFETY: the caller's promise, and the block starts inside the panel.
            row += unsafe {
                match (panel.rows - row, vectors) {
                    (1, 1) => block::<V, 1, 1, true>(panel, row, column),
                    (1, 2) => block::<V, 1, 2, true>(panel, row, column),
                    (1, _) => block::<V, 1, 3, true>(panel, row, column),
                    (_, 1) => block::<V, TALLEST, 1, true>(panel, row, column),
                    (_, 2) => block::<V, TALLEST, 2, true>(panel, row, column),
                    // A masked load takes a slot from the multiplications.
                    _ if panel.columns - column >= 3 * V::LANES => block::<V, TALLEST, 3, false>(panel, row, column),
                    _ => block::<V, TALLEST, 3, true>(panel, row, column),
                }
            };
        }
        column += vectors * V::LANES;
    }
}

/// Computes the block that starts at `top` and `column`, and returns its height.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the loops index several arrays, and must unroll completely")]
unsafe fn block<V: Vector, const HEIGHT: usize, const WIDTH: usize, const RAGGED: bool>(
    panel: &Panel<'_, V::Element>,
    top: usize,
    column: usize,
) -> usize {
    // SAFETY: the caller's promise. The mask keeps the last vector inside the columns, and spare rows are not stored.
    unsafe {
        let mask = V::mask((panel.columns - column - (WIDTH - 1) * V::LANES).min(V::LANES));
        let (mut left, right) = ([panel.right; HEIGHT], panel.right.add(column));
        let mut block = Block([[V::splat(panel.initial[0]); WIDTH]; HEIGHT]);
        for row in 0..HEIGHT {
            left[row] = panel.left[top + row];
            block.0[row] = [V::splat(panel.initial[top + row]); WIDTH];
            // Otherwise the stores at the end would all wait for their lines at once.
            for vector in 0..WIDTH {
                prefetch::<true>(
                    panel.out.wrapping_add((top + row) * panel.out_stride + column + vector * V::LANES).cast(),
                );
            }
        }
        for &[i, j] in panel.steps {
            block.add_terms(&left, i, right.offset(j), RAGGED.then_some(mask));
        }
        let out = panel.out.add(top * panel.out_stride + column);
        block.store(out, panel.out_stride, panel.rows - top, RAGGED.then_some(mask), panel.accumulates);
    }
    HEIGHT
}
