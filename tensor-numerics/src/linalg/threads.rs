//! Shares tiles among the core's threads.

use faer::MatMut;
use std::{ops::Range, sync::Mutex};

type Work<'a> = dyn Fn(Range<usize>) + Sync + 'a;

/// Calls its last argument on ranges that cover `0..units`, where each unit takes about `cost` simple operations.
#[derive(Clone, Copy)]
pub struct Threads(pub fn(units: usize, cost: usize, work: &Work<'_>));

impl Threads {
    /// Only the calling thread.
    pub const ONE: Self = Self(|units, _, work| work(0..units));

    /// Calls `work` on each item, which takes about `cost` simple operations. Threads take the items in order, one at
    /// a time, so items of unequal cost should come dearest first.
    pub(super) fn for_each<I: Send>(self, items: impl IntoIterator<Item = I>, cost: usize, work: impl Fn(I) + Sync) {
        let items = Vec::from_iter(items);
        let (count, queue) = (items.len(), Mutex::new(items.into_iter()));
        let next = || queue.lock().expect("taking an item cannot panic").next();
        self.0(count, cost, &|_| std::iter::from_fn(next).for_each(&work));
    }

    /// Calls `work` on tiles of whole columns, with the number of the first of them. Each element takes about `depth`
    /// multiplications within a matrix product.
    pub(super) fn for_tiles<T: Send + Sync>(
        self,
        matrix: MatMut<'_, T>,
        depth: usize,
        work: &(dyn Fn(usize, MatMut<'_, T>) + Sync),
    ) {
        let width = tile_width(matrix.ncols(), matrix.nrows().saturating_mul(depth));
        if matrix.ncols() <= width {
            return work(0, matrix);
        }
        let (cost, mut rest) = (matrix.nrows() * width * depth.div_ceil(8), matrix);
        let mut tiles = Vec::new();
        while rest.ncols() > 0 {
            let (tile, columns) = (tiles.len() * width, width.min(rest.ncols()));
            let (first, others) = rest.split_at_col_mut(columns);
            tiles.push((tile, first));
            rest = others;
        }
        self.for_each(tiles, cost, |(first, tile)| work(first, tile));
    }
}

/// A narrower tile would not repay packing the other operand of its product, nor a cheaper one calling the kernels.
fn tile_width(columns: usize, multiplications_per_column: usize) -> usize {
    const MIN_MULTIPLICATIONS: usize = 1 << 16;
    let width = (columns / 16).clamp(64, 256).max(MIN_MULTIPLICATIONS / multiplications_per_column.max(1));
    width.min(columns.div_ceil(2).max(32)).next_multiple_of(16)
}
