//! The scores of one block of rows for one tile of keys, which both passes compute alike.

use super::{
    Problem,
    matrix::{Matrix, STRIP, View, each_lane},
    multiplier::Multiplier,
    product::Staircase,
    rows::{Block, DRAWS_SLACK, masked},
};
use crate::{
    device::{Array, cpu::runtime::simd::vectorized},
    error::Result,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// The keys of a tile, which is a multiple of a micro-tile's rows and of the side of AMX's blocks.
pub(super) const TILE_KEYS: usize = 96;

/// A thread's current tile.
pub(super) struct Tiler<'a> {
    problem: &'a Problem<'a>,
    keys: Range<usize>,
    pub(super) multiplier: Multiplier,
    /// `[keys, depth]`
    pub(super) key: Matrix,
    /// `[keys, width]`
    pub(super) value: Matrix,
    /// `[keys, rows]`
    pub(super) scores: Matrix,
    /// `[keys, rows]`: the mask's terms, and then what dropout multiplies the weights by.
    pub(super) factors: Matrix,
    /// `[rows, keys]`: the same, before they are transposed.
    staged: Matrix,
}

/// The part of a tile that a block sees.
#[derive(Clone, Copy)]
pub(super) struct Visible {
    pub(super) first_key: usize,
    pub(super) keys: usize,
    pub(super) rows: usize,
    pub(super) staircase: Staircase,
}

#[on_demand(unoptimized)]
impl Visible {
    /// Each strip of rows, and how many keys it sees.
    pub(super) fn strips(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.rows.div_ceil(STRIP))
            .map(move |strip| (strip, self.staircase.keys_seen((strip + 1) * STRIP, self.keys)))
    }
}

#[on_demand(unoptimized)]
impl<'a> Tiler<'a> {
    pub(super) fn new(problem: &'a Problem<'a>) -> Result<Self> {
        let (keys, rows) = (problem.sizes.keys.min(TILE_KEYS), problem.block_rows());
        let has_factors = usize::from(problem.operands.mask.is_some() || problem.attention.dropout.is_some());
        Ok(Self {
            problem,
            keys: 0..0,
            multiplier: Multiplier::new(problem)?,
            key: problem.matrix(keys, problem.sizes.depth)?,
            value: problem.matrix(keys, problem.sizes.width)?,
            scores: Self::zeros(problem)?,
            factors: problem.matrix(has_factors * keys, rows)?,
            staged: problem.matrix(has_factors * rows, keys + DRAWS_SLACK)?,
        })
    }

    /// A matrix of the size of the scores.
    pub(super) fn zeros(problem: &Problem<'_>) -> Result<Matrix> {
        problem.matrix(problem.sizes.keys.min(TILE_KEYS), problem.block_rows())
    }

    /// Loads each tile of the keys that `last` sees, which include those that earlier blocks see, and calls `visit`.
    /// Meanwhile it prefetches the next tile, which at the end is the first of the key head `next`.
    pub(super) fn for_each_tile(&mut self, last: Block<'_>, next: Option<usize>, mut visit: impl FnMut(&mut Self)) {
        let (end, key_head) = (last.keys_seen(), last.key_head);
        for start in (0..end).step_by(TILE_KEYS) {
            self.keys = start..end.min(start + TILE_KEYS);
            for ((from, extent), to) in
                self.views(key_head, self.keys.clone()).into_iter().zip([&mut self.key, &mut self.value])
            {
                // SAFETY: `views` has checked that the operand has these keys.
                unsafe { to.load(from, extent) };
            }
            let upcoming =
                if self.keys.end < end { Some((key_head, self.keys.end)) } else { next.map(|next| (next, 0)) };
            if let Some((key_head, start)) = upcoming {
                let keys = start..self.problem.sizes.keys.min(start + TILE_KEYS);
                self.views(key_head, keys).into_iter().for_each(|view| self.multiplier.prefetch(view));
            }
            visit(self);
        }
        self.multiplier.forget_prefetches();
    }

    /// These rows of the keys and of the values.
    fn views(&self, key_head: usize, keys: Range<usize>) -> [View; 2] {
        let Problem { operands, sizes, key_heads, .. } = *self.problem;
        assert!(key_head < key_heads && keys.end <= sizes.keys);
        [&operands.key, &operands.value]
            .map(|x| (self.problem.keys_of(x, key_head).row(keys.start), [keys.len(), x.sizes()[3]]))
    }

    /// Has the products prefetch the rows of `arrays` that belong to these `blocks` of a key head.
    pub(super) fn prefetch_rows(&mut self, arrays: &[&Array], key_head: usize, blocks: Range<usize>) {
        for block in blocks.map(|number| self.problem.block(key_head, number)) {
            arrays.iter().flat_map(|x| block.views(x)).for_each(|view| self.multiplier.prefetch(view));
        }
    }

    /// Computes the masked scores of `block`, whose scaled `queries` are `[depth, rows]`, and the factors of dropout.
    /// Returns `None` if it sees none of the keys. The scores of keys that a whole strip does not see are left unset.
    pub(super) fn score(&mut self, block: &Block<'_>, queries: &Matrix) -> Option<Visible> {
        let keys = self.keys.start..self.keys.end.min(block.keys_seen());
        if keys.is_empty() {
            return None;
        }
        let visible =
            Visible { first_key: keys.start, keys: keys.len(), rows: block.rows, staircase: block.staircase(&keys) };
        let mask = self.problem.operands.mask.as_ref().map(|mask| (mask, block.sharing_mask(mask)));
        if let Some((mask, shared)) = mask
            && !shared.unwrap_or(*block).load_mask(mask, keys.clone(), &mut self.staged)
        {
            return None;
        }
        self.multiplier.pair(visible, [&self.key, queries], self.problem.sizes.depth, &mut self.scores);
        self.scores.scale(visible.keys, self.problem.scales[1]);
        match mask {
            Some((_, Some(_))) => self.add_shared_mask(visible),
            Some((_, None)) => self.add_mask(visible),
            None => {}
        }
        self.hide_later_keys(visible);
        if let Some(dropout) = &self.problem.attention.dropout {
            block.draw_dropout(dropout, keys, &mut self.staged);
            self.factors.transpose_from(&self.staged, [visible.keys, visible.rows]);
        }
        Some(visible)
    }

    fn add_mask(&mut self, visible: Visible) {
        self.factors.transpose_from(&self.staged, [visible.keys, visible.rows]);
        let (scores, terms) = (self.scores.rows_mut(0..visible.keys), self.factors.rows(0..visible.keys));
        vectorized!(writing scores, for (score, &term) in scores.iter_mut().zip(terms) {
            *score = masked(*score, term);
        });
    }

    fn add_shared_mask(&mut self, visible: Visible) {
        for (key, &term) in self.staged.row(0)[..visible.keys].iter().enumerate().filter(|(_, term)| **term != 0.0) {
            let scores = self.scores.row_mut(key);
            vectorized!(writing scores, for score in scores {
                *score = masked(*score, term);
            });
        }
    }

    fn hide_later_keys(&mut self, visible: Visible) {
        for (strip, seen) in visible.strips() {
            let (staircase, scores) = (visible.staircase, &mut self.scores);
            let seen_by_all = staircase.keys_seen(strip * STRIP + 1, seen);
            vectorized!(for (line, key) in scores.strip_mut(strip, seen_by_all..seen).zip(seen_by_all..) {
                let hidden = (staircase.first_row(key) - strip * STRIP) as u32;
                *line = each_lane!(|lane| if (lane as u32) < hidden { f32::NEG_INFINITY } else { line[lane] });
            });
        }
    }
}
