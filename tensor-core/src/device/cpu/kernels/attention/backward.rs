//! The backward pass, which finds each tile's weights again from the log-sum-exp.
//!
//! A unit of work sums the gradients of one key head's keys and values by itself, so no two threads add to one number.

use super::{
    Problem,
    matrix::{Line, Matrix, STRIP, each_lane},
    rows::{BLOCK_ROWS, Block},
    split_finite,
    tile::{Tiler, Visible},
};
use crate::{
    device::{
        Array, Offer,
        cpu::{kernels::transfer::repack, runtime::simd::vectorized},
    },
    error::Result,
    scalar::exp_of_negative,
};
use std::sync::{Mutex, PoisonError};
use tenshape_macros::on_demand;

/// This many blocks share the cost of loading a tile. More would not fit in L2.
const BLOCKS_PER_SPAN: usize = 2;
/// If there are fewer key heads than this, several units share the rows of each. Each then needs sums of its own.
const MIN_UNITS: usize = 8;

#[on_demand(unoptimized)]
pub(super) fn gradients(problem: &Problem<'_>, g: &Array, output: &Array, log_sum_exp: &Array) -> Offer<[Array; 3]> {
    // SAFETY: the units cover the rows and the key heads, and unless all are stored the arrays are dropped unread.
    let gradients = unsafe { problem.operands.uninit_gradients()? };
    let (blocks, spans) = (problem.blocks(), problem.blocks().div_ceil(BLOCKS_PER_SPAN));
    let parts = MIN_UNITS.div_ceil(problem.key_heads).min(spans.div_ceil(2));
    let shared_units = if parts > 1 { problem.key_heads * parts } else { 0 };
    let partial_sums = Mutex::new(Vec::from_iter((0..shared_units).map(|_| None)));

    // Causal attention has more work for later rows, so the parts take turns, there and back.
    let spans_of = move |unit: usize| {
        let turns = [unit % parts, 2 * parts - 1 - unit % parts];
        let own = (0..spans).filter(move |span| turns.contains(&(span % (2 * parts))));
        own.map(move |span| (unit / parts, span * BLOCKS_PER_SPAN..blocks.min((span + 1) * BLOCKS_PER_SPAN)))
    };
    let cost = problem.cost(2 * problem.rows / parts, problem.sizes.keys);
    let is_finite = split_finite(problem.key_heads * parts, cost, &|units| {
        let (mut tiler, mut of_weights, mut staged) =
            (Tiler::new(problem)?, Tiler::zeros(problem)?, problem.staging()?);
        let mut states = (0..BLOCKS_PER_SPAN.min(blocks)).map(|_| State::new(problem)).collect::<Result<Vec<_>>>()?;
        let mut spare_sums = None;
        let mut upcoming = units.clone().flat_map(spans_of).skip(1);
        for unit in units {
            let key_head = unit / parts;
            let mut sums =
                spare_sums.take().map_or_else(|| KeySums::zeros(problem), |sums: KeySums| Ok(sums.cleared()))?;
            for (_, blocks) in spans_of(unit) {
                let (states, next) = (&mut states[..blocks.len()], upcoming.next());
                for (state, number) in states.iter_mut().zip(blocks.clone()) {
                    state.start(problem.block(key_head, number), [g, output, log_sum_exp], &mut staged);
                }
                if let Some((key_head, blocks)) = next.clone() {
                    tiler.prefetch_rows(&[&problem.operands.query, g, output], key_head, blocks);
                }
                tiler.prefetch_rows(&[&gradients[0]], key_head, blocks);
                tiler.for_each_tile(states[states.len() - 1].block, next.map(|(key_head, _)| key_head), |tiler| {
                    states.iter_mut().for_each(|state| state.add_tile(tiler, &mut of_weights, &mut sums));
                });
                // SAFETY: no other unit has these blocks.
                if !states.iter_mut().all(|state| unsafe { state.finish(&mut staged, &gradients[0]) }) {
                    return Ok(false);
                }
            }
            if parts > 1 {
                let mut partial_sums = partial_sums.lock().unwrap_or_else(PoisonError::into_inner);
                partial_sums[unit] = Some(sums);
                // The unit that finishes a key head adds up its parts.
                let of_head = &mut partial_sums[key_head * parts..][..parts];
                if of_head.iter().any(Option::is_none) {
                    continue;
                }
                let of_head = Vec::from_iter(of_head.iter_mut().filter_map(Option::take));
                drop(partial_sums);
                sums = of_head.into_iter().reduce(KeySums::plus).expect("there are parts");
            }
            // SAFETY: only one unit gets here for each key head.
            if !unsafe { sums.store(problem, key_head, &gradients) } {
                return Ok(false);
            }
            spare_sums = Some(sums);
        }
        Ok(true)
    })?;
    Ok(is_finite.then_some(gradients))
}

/// The gradients of one head's keys and values.
struct KeySums {
    keys: usize,
    /// `[keys, depth]` and `[keys, width]`.
    matrices: [Matrix; 2],
}

#[on_demand(unoptimized)]
impl KeySums {
    fn zeros(problem: &Problem<'_>) -> Result<Self> {
        let (keys, sizes) = (problem.sizes.keys, problem.sizes);
        Ok(Self { keys, matrices: [problem.matrix(keys, sizes.depth)?, problem.matrix(keys, sizes.width)?] })
    }

    fn cleared(mut self) -> Self {
        self.matrices.iter_mut().for_each(|matrix| matrix.rows_mut(0..self.keys).fill(0.0));
        self
    }

    fn plus(mut self, other: Self) -> Self {
        for (sums, terms) in self.matrices.iter_mut().zip(&other.matrices) {
            sums.rows_mut(0..self.keys).iter_mut().zip(terms.rows(0..self.keys)).for_each(|(sum, term)| *sum += term);
        }
        self
    }

    /// Stores the sums, and returns whether they are finite.
    ///
    /// # Safety
    /// Nothing else uses this key head of the `gradients`.
    unsafe fn store(&mut self, problem: &Problem<'_>, key_head: usize, [_, gradients @ ..]: &[Array; 3]) -> bool {
        self.matrices[0].scale(self.keys, problem.scales[1]);
        self.matrices.iter().zip(gradients).all(|(sums, gradient)| {
            let (sums_tile, extent) = sums.view(self.keys, gradient.sizes()[3]);
            // SAFETY: the caller's promise, and both have this extent.
            unsafe { repack(sums_tile, problem.keys_of(gradient, key_head), extent) };
            sums.is_finite(self.keys)
        })
    }
}

/// A block's operands, each in the forms that the products need, and the gradient of its queries so far.
struct State<'a> {
    block: Block<'a>,
    /// `[rows, depth]` and its transpose.
    queries: [Matrix; 2],
    /// The gradient of the output: `[rows, width]` and its transpose.
    g: [Matrix; 2],
    /// `[depth, rows]`
    of_queries: Matrix,
    /// `[2, rows]`
    log_sum_exp: Matrix,
    /// Each row's mean gradient of its weights, weighted by them. That equals the dot product of its output and `g`.
    means: [Line; BLOCK_ROWS / STRIP],
}

#[on_demand(unoptimized)]
impl<'a> State<'a> {
    fn new(problem: &'a Problem<'a>) -> Result<Self> {
        let (rows, depth, width) = (problem.block_rows(), problem.sizes.depth, problem.sizes.width);
        Ok(Self {
            block: problem.block(0, 0),
            queries: [problem.matrix(rows, depth)?, problem.matrix(depth, rows)?],
            g: [problem.matrix(rows, width)?, problem.matrix(width, rows)?],
            // It first holds the transposed output.
            of_queries: problem.matrix(depth.max(width), rows)?,
            log_sum_exp: problem.matrix(2, rows)?,
            means: Default::default(),
        })
    }

    fn start(&mut self, block: Block<'a>, [g, output, log_sum_exp]: [&Array; 3], staged: &mut Matrix) {
        let (rows, depth, width) = (block.rows, block.problem.sizes.depth, block.problem.sizes.width);
        let ([queries, queries_transposed], [g_rows, g_transposed]) = (&mut self.queries, &mut self.g);
        block.load_queries(queries);
        queries_transposed.transpose_from(queries, [depth, rows]);
        block.load(g, 0..width, g_rows);
        g_transposed.transpose_from(g_rows, [width, rows]);
        block.load(log_sum_exp, 0..2, staged);
        self.log_sum_exp.transpose_from(staged, [2, rows]);

        block.load(output, 0..width, staged);
        self.of_queries.transpose_from(staged, [width, rows]);
        for (strip, means) in self.means[..rows.div_ceil(STRIP)].iter_mut().enumerate() {
            // These are the steps that give a weight's gradient, so that a weight of 1 cancels exactly.
            let lines = self.of_queries.strip(strip, 0..width).zip(g_transposed.strip(strip, 0..width));
            *means = vectorized!({
                let mut sums = [0.0; STRIP];
                for (output, g) in lines {
                    sums = each_lane!(|lane| output[lane].mul_add(g[lane], sums[lane]));
                }
                sums
            });
        }
        self.of_queries.rows_mut(0..depth).fill(0.0);
        self.block = block;
    }

    /// `of_weights` is scratch space.
    fn add_tile(&mut self, tiler: &mut Tiler<'_>, of_weights: &mut Matrix, sums: &mut KeySums) {
        let Some(visible) = tiler.score(&self.block, &self.queries[1]) else { return };
        let Problem { sizes, attention, .. } = self.block.problem;
        tiler.multiplier.pair(visible, [&tiler.value, &self.g[1]], sizes.width, of_weights);
        if attention.dropout.is_some() {
            of_weights.multiply_by(&tiler.factors, visible.keys);
        }
        self.through_softmax(&mut tiler.scores, of_weights, visible);
        if attention.dropout.is_some() {
            tiler.scores.multiply_by(&tiler.factors, visible.keys);
        }
        let (weights, of_scores, [of_keys, of_values]) = (&tiler.scores, &*of_weights, &mut sums.matrices);
        tiler.multiplier.sum_over_rows(visible, [weights, &self.g[0]], sizes.width, of_values);
        tiler.multiplier.sum_over_rows(visible, [of_scores, &self.queries[0]], sizes.depth, of_keys);
        tiler.multiplier.sum_over_keys(visible, [&tiler.key, of_scores], sizes.depth, &mut self.of_queries);
    }

    /// Turns the `scores` into weights, and the `gradients` of the weights into those of the scores.
    fn through_softmax(&self, scores: &mut Matrix, gradients: &mut Matrix, visible: Visible) {
        for (strip, seen) in visible.strips() {
            scores.clear_strip(strip, seen..visible.keys);
            gradients.clear_strip(strip, seen..visible.keys);
            let [shifts, reciprocals] = [0, 1].map(|term| self.log_sum_exp.row(term).as_chunks::<STRIP>().0[strip]);
            let (means, lines) =
                (self.means[strip], scores.strip_mut(strip, 0..seen).zip(gradients.strip_mut(strip, 0..seen)));
            vectorized!(for (line, gradients) in lines {
                let weights = each_lane!(|lane| exp_of_negative(line[lane] - shifts[lane]) * reciprocals[lane]);
                *gradients = each_lane!(|lane| weights[lane] * (gradients[lane] - means[lane]));
                *line = weights;
            });
        }
    }

    /// Stores the gradient of the block's queries, and returns whether it is finite.
    ///
    /// # Safety
    /// Nothing else uses the block's rows of `gradient`.
    unsafe fn finish(&mut self, staged: &mut Matrix, gradient: &Array) -> bool {
        let (rows, problem) = (self.block.rows, self.block.problem);
        self.of_queries.scale(problem.sizes.depth, problem.attention.scale as f32);
        staged.transpose_from(&self.of_queries, [rows, problem.sizes.depth]);
        // SAFETY: the caller's promise.
        unsafe { self.block.store(staged, gradient) };
        staged.is_finite(rows)
    }
}
