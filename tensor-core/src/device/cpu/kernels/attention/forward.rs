//! The forward pass: each block of rows meets each tile of keys, and keeps a running softmax.

use super::{
    Problem,
    matrix::{Line, Matrix, STRIP, each_lane},
    rows::{BLOCK_ROWS, Block, shift},
    split_finite,
    tile::{Tiler, Visible},
};
use crate::{
    device::{
        Array, Offer,
        cpu::{kernels::workspace, runtime::simd::vectorized},
    },
    dtype::DType,
    error::Result,
    scalar::{Real, exp_of_negative},
};
use tenshape_macros::on_demand;

/// This many blocks share the cost of loading a tile.
const MAX_BLOCKS_PER_UNIT: usize = 4;
/// Units have fewer blocks if there would otherwise be fewer units than this.
const MIN_UNITS: usize = 32;

#[on_demand(unoptimized)]
pub(super) fn attend(problem: &Problem<'_>) -> Offer<[Array; 2]> {
    let (sizes, blocks) = (problem.sizes, problem.blocks());
    // SAFETY: the blocks cover the rows, and unless all are stored the array is dropped unread.
    let output = unsafe { problem.operands.uninit_output()? };
    let log_sum_exp = workspace(&[sizes.batch, sizes.heads, sizes.queries, 2], DType::F32)?;

    let blocks_per_unit = (problem.key_heads * blocks / MIN_UNITS).clamp(1, MAX_BLOCKS_PER_UNIT).min(blocks);
    let units_per_head = blocks.div_ceil(blocks_per_unit);
    let blocks_of = |unit: usize| {
        // Causal attention has more work for later rows, so early and late units alternate.
        let (key_head, turn) = (unit / units_per_head, unit % units_per_head);
        let first = blocks_per_unit * if turn % 2 == 0 { turn / 2 } else { units_per_head - 1 - turn / 2 };
        (key_head, first..blocks.min(first + blocks_per_unit))
    };
    let cost = problem.cost(blocks_per_unit * problem.block_rows(), sizes.keys);
    let is_finite = split_finite(problem.key_heads * units_per_head, cost, &|units| {
        let (mut tiler, mut staged) = (Tiler::new(problem)?, problem.staging()?);
        let mut states = (0..blocks_per_unit).map(|_| State::new(problem)).collect::<Result<Vec<_>>>()?;
        for unit in units.clone() {
            let ((key_head, blocks), next) = (blocks_of(unit), (unit + 1 < units.end).then(|| blocks_of(unit + 1)));
            let states = &mut states[..blocks.len()];
            for (state, number) in states.iter_mut().zip(blocks.clone()) {
                state.start(problem.block(key_head, number), &mut staged);
            }
            if let Some((key_head, blocks)) = next.clone() {
                tiler.prefetch_rows(&[&problem.operands.query], key_head, blocks);
            }
            tiler.prefetch_rows(&[&output], key_head, blocks);
            tiler.for_each_tile(states[states.len() - 1].block, next.map(|(key_head, _)| key_head), |tiler| {
                states.iter_mut().for_each(|state| state.add_tile(tiler));
            });
            // SAFETY: no other unit has these blocks.
            if !states.iter_mut().all(|state| unsafe { state.finish(&mut staged, &output, &log_sum_exp) }) {
                return Ok(false);
            }
        }
        Ok(true)
    })?;
    Ok(is_finite.then_some([output, log_sum_exp]))
}

/// What a block has summed of the keys so far.
struct State<'a> {
    block: Block<'a>,
    /// `[depth, rows]`
    queries: Matrix,
    /// `[width, rows]`: the values, weighted by their exponentials.
    sums: Matrix,
    /// Each row's largest score, which the exponentials are relative to.
    largest: [Line; BLOCK_ROWS / STRIP],
    /// The sum of each row's exponentials.
    totals: [Line; BLOCK_ROWS / STRIP],
}

#[on_demand(unoptimized)]
impl<'a> State<'a> {
    fn new(problem: &'a Problem<'a>) -> Result<Self> {
        Ok(Self {
            block: problem.block(0, 0),
            queries: problem.matrix(problem.sizes.depth, problem.block_rows())?,
            sums: problem.matrix(problem.sizes.width, problem.block_rows())?,
            largest: Default::default(),
            totals: Default::default(),
        })
    }

    fn start(&mut self, block: Block<'a>, staged: &mut Matrix) {
        let sizes = block.problem.sizes;
        block.load_queries(staged);
        self.queries.transpose_from(staged, [sizes.depth, block.rows]);
        self.sums.rows_mut(0..sizes.width).fill(0.0);
        self.largest.fill([f32::NEG_INFINITY; STRIP]);
        self.totals.fill([0.0; STRIP]);
        self.block = block;
    }

    fn add_tile(&mut self, tiler: &mut Tiler<'_>) {
        let Some(visible) = tiler.score(&self.block, &self.queries) else { return };
        self.exponentiate(&mut tiler.scores, visible);
        if self.block.problem.attention.dropout.is_some() {
            tiler.scores.multiply_by(&tiler.factors, visible.keys);
        }
        tiler.multiplier.sum_over_keys(
            visible,
            [&tiler.value, &tiler.scores],
            self.block.problem.sizes.width,
            &mut self.sums,
        );
    }

    /// Turns the scores into exponentials, and makes what has been summed relative to the same largest score.
    fn exponentiate(&mut self, scores: &mut Matrix, visible: Visible) {
        for (strip, seen) in visible.strips() {
            let (before, totals, scores) = (self.largest[strip], self.totals[strip], &mut *scores);
            scores.clear_strip(strip, seen..visible.keys);
            let (largest, rescaling, totals) = vectorized!({
                let mut largest = before;
                for line in scores.strip(strip, 0..seen) {
                    largest = each_lane!(|lane| if line[lane] > largest[lane] { line[lane] } else { largest[lane] });
                }
                let (shifts, mut sums) = (each_lane!(|lane| shift(largest[lane])), [0.0; STRIP]);
                for line in scores.strip_mut(strip, 0..seen) {
                    *line = each_lane!(|lane| exp_of_negative(line[lane] - shifts[lane]));
                    sums = each_lane!(|lane| sums[lane] + line[lane]);
                }
                let rescaling = each_lane!(|lane| exp_of_negative(before[lane] - shifts[lane]));
                (largest, rescaling, each_lane!(|lane| totals[lane].mul_add(rescaling[lane], sums[lane])))
            });
            // Until a row has seen a key, there is nothing to rescale.
            if largest != before && before != [f32::NEG_INFINITY; STRIP] {
                self.sums.scale_strip(strip, self.block.problem.sizes.width, rescaling);
            }
            (self.largest[strip], self.totals[strip]) = (largest, totals);
        }
    }

    /// Stores the block's results, and returns whether they are finite.
    ///
    /// # Safety
    /// Nothing else uses the block's rows of the arrays.
    unsafe fn finish(&mut self, staged: &mut Matrix, output: &Array, log_sum_exp: &Array) -> bool {
        let (rows, width) = (self.block.rows, self.block.problem.sizes.width);
        let reciprocals = self.totals.map(|totals| totals.map(f32::reciprocal_or_zero));
        for (strip, &reciprocals) in reciprocals[..rows.div_ceil(STRIP)].iter().enumerate() {
            self.sums.scale_strip(strip, width, reciprocals);
        }
        staged.transpose_from(&self.sums, [rows, width]);
        let is_finite = staged.is_finite(rows);
        // SAFETY: the caller's promise.
        unsafe { self.block.store(staged, output) };
        for row in 0..rows {
            let terms = [shift(self.largest.as_flattened()[row]), reciprocals.as_flattened()[row]];
            staged.row_mut(row)[..2].copy_from_slice(&terms);
        }
        // SAFETY: the caller's promise.
        unsafe { self.block.store(staged, log_sum_exp) };
        is_finite
    }
}
