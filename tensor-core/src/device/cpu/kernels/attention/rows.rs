//! Blocks of rows, and their share of the operands, the mask and the dropout.

use super::{
    Problem, head_of,
    matrix::{Matrix, View},
    product::Staircase,
};
use crate::{
    device::{
        Array, Dropout,
        cpu::{
            kernels::transfer::{Tile, repack},
            runtime::simd::vectorized,
        },
    },
    dtype::DType,
    error::Result,
    scalar::philox,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// The most rows of a block.
pub(super) const BLOCK_ROWS: usize = 64;

/// Consecutive rows of one key head.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub(super) problem: &'a Problem<'a>,
    pub(super) key_head: usize,
    first: usize,
    pub(super) rows: usize,
}

#[on_demand(unoptimized)]
impl Problem<'_> {
    /// The blocks of each key head.
    pub(super) fn blocks(&self) -> usize {
        self.rows.div_ceil(BLOCK_ROWS)
    }

    pub(super) fn block(&self, key_head: usize, number: usize) -> Block<'_> {
        assert!(key_head < self.key_heads && number < self.blocks());
        let first = number * BLOCK_ROWS;
        Block { problem: self, key_head, first, rows: BLOCK_ROWS.min(self.rows - first) }
    }

    /// The rows of the largest block.
    pub(super) fn block_rows(&self) -> usize {
        self.rows.min(BLOCK_ROWS)
    }

    /// Room for a block's rows of the queries or of the output.
    pub(super) fn staging(&self) -> Result<Matrix> {
        Matrix::zeros(self.block_rows(), self.sizes.depth.max(self.sizes.width))
    }
}

#[on_demand(unoptimized)]
impl Block<'_> {
    /// The batch, the head and the query of a row.
    fn locate(&self, row: usize) -> [usize; 3] {
        let (key_heads, group, row) = (self.problem.sizes.key_heads, self.problem.group, self.first + row);
        [self.key_head / key_heads, self.key_head % key_heads * group + row % group, row / group]
    }

    /// The causal mask leaves these rows no later key.
    pub(super) fn keys_seen(&self) -> usize {
        self.problem.attention.keys_seen(self.locate(self.rows - 1)[2] + 1, self.problem.sizes.keys)
    }

    pub(super) fn staircase(&self, keys: &Range<usize>) -> Staircase {
        let Some(diagonal) = self.problem.attention.causal_diagonal else { return Staircase::NONE };
        let step = self.problem.group;
        let staircase =
            Staircase { step, offset: (keys.start as isize - diagonal) * step as isize - self.first as isize };
        if staircase.first_row(keys.len() - 1) == 0 { Staircase::NONE } else { staircase }
    }

    /// Each head's share of the block's rows of `x`, which is `[batch, heads, queries, any]`.
    pub(super) fn views(&self, x: &Array) -> impl Iterator<Item = View> {
        let (sizes, group) = (self.problem.sizes, self.problem.group);
        assert!(x.sizes()[..3] == [sizes.batch, sizes.heads, sizes.queries]);
        (0..group.min(self.rows)).map(move |row| {
            let [batch, head, query] = self.locate(row);
            (head_of(x, batch, head).row(query), [(self.rows - row).div_ceil(group), x.sizes()[3]])
        })
    }

    /// For each head: its rows in `x`, the same rows in `matrix`, and their count.
    fn heads(&self, x: &Array, matrix: &Matrix) -> impl Iterator<Item = (Tile, Tile, usize)> {
        let matrix = matrix.tile();
        let strides = [matrix.strides[0] * self.problem.group as isize, 1];
        self.views(x)
            .enumerate()
            .map(move |(row, (in_array, [rows, _]))| (in_array, Tile { strides, ..matrix.row(row) }, rows))
    }

    /// Copies these `columns` of the block's rows of `x` to the top left corner of `to`.
    pub(super) fn load(&self, x: &Array, columns: Range<usize>, to: &mut Matrix) {
        assert!(columns.end <= x.sizes()[3] && columns.len() <= to.row(self.rows - 1).len());
        for (in_array, in_matrix, rows) in self.heads(x, to) {
            // SAFETY: both have these rows and columns.
            unsafe { repack(in_array.at([0, columns.start]), in_matrix, [rows, columns.len()]) };
        }
    }

    /// Copies the top left corner of `from` to the block's rows of `x`.
    ///
    /// # Safety
    /// Nothing else uses those rows.
    pub(super) unsafe fn store(&self, from: &Matrix, x: &Array) {
        let columns = x.sizes()[3];
        assert!(columns <= from.row(self.rows - 1).len());
        for (in_array, in_matrix, rows) in self.heads(x, from) {
            // SAFETY: the caller's promise, and both have these rows and columns.
            unsafe { repack(in_matrix, in_array, [rows, columns]) };
        }
    }

    /// Loads the queries, times their share of the scale.
    pub(super) fn load_queries(&self, to: &mut Matrix) {
        self.load(&self.problem.operands.query, 0..self.problem.sizes.depth, to);
        to.scale(self.rows, self.problem.scales[0]);
    }

    /// The block's first row alone, if `mask` is the same for all its rows, as one of padding is.
    pub(super) fn sharing_mask(&self, mask: &Array) -> Option<Self> {
        let is_shared = |axis: usize, count: usize| count == 1 || mask.layout().strides()[axis] == 0;
        (is_shared(1, self.problem.group) && is_shared(2, self.problem.sizes.queries))
            .then_some(Self { rows: 1, ..*self })
    }

    /// Loads what `mask` adds to the scores of `keys`. Returns whether it leaves any visible.
    pub(super) fn load_mask(&self, mask: &Array, keys: Range<usize>, to: &mut Matrix) -> bool {
        let (count, is_bool, mut is_any_visible) = (keys.len(), mask.dtype() == DType::Bool, false);
        self.load(mask, keys, to);
        for row in 0..self.rows {
            let terms = &mut to.row_mut(row)[..count];
            is_any_visible |= vectorized!(writing terms, {
                let mut visible = 0_u32;
                for term in terms {
                    if is_bool {
                        *term = if *term == 0.0 { f32::NEG_INFINITY } else { 0.0 };
                    }
                    visible += u32::from(*term != f32::NEG_INFINITY);
                }
                visible > 0
            });
        }
        is_any_visible
    }

    /// Draws what dropout multiplies the weights of `keys` by. `to` needs [`DRAWS_SLACK`] more columns than that.
    pub(super) fn draw_dropout(&self, dropout: &Dropout, keys: Range<usize>, to: &mut Matrix) {
        let Dropout { seed, counter, .. } = *dropout;
        let (sizes, threshold, scale) = (self.problem.sizes, dropout.threshold(), dropout.scale() as f32);
        for row in 0..self.rows {
            let [batch, head, query] = self.locate(row);
            let first = ((batch * sizes.heads + head) * sizes.queries + query) * sizes.keys + keys.start;
            let (counter, skipped) = (counter.wrapping_add(first as u64 / 4), first % 4);
            let factors = &mut to.row_mut(row).as_chunks_mut::<4>().0[..(skipped + keys.len()).div_ceil(4)];
            vectorized!(writing factors, for (block, factors) in factors.iter_mut().enumerate() {
                let words = philox::block(seed, counter.wrapping_add(block as u64));
                *factors = words.map(|word| if word >> (32 - Dropout::BITS) >= threshold { scale } else { 0.0 });
            });
            if skipped > 0 {
                to.row_mut(row).copy_within(skipped..skipped + keys.len(), 0);
            }
        }
    }
}

/// Draws come in fours, so up to three before and three after those wanted are made too.
pub(super) const DRAWS_SLACK: usize = 6;

/// Adds a term of a mask, where -∞ hides even a score that is not finite.
#[inline(always)]
pub(super) fn masked(score: f32, term: f32) -> f32 {
    if term == f32::NEG_INFINITY { term } else { score + term }
}

/// What to subtract from scores before the exponential. If all are -∞, anything finite gives zeros.
#[inline(always)]
pub(super) fn shift(largest: f32) -> f32 {
    if largest == f32::NEG_INFINITY { 0.0 } else { largest }
}
