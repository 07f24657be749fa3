//! Attention in tiles that fit the cache, with an online softmax, as in FlashAttention.
//!
//! The queries of all heads that share a key head are taken together, as *rows*: row `r` is query `r / group` of the
//! group's head `r % group`. A tile holds its scores transposed, with a line for each key, so a vector spans rows and
//! the softmax needs no sum across lanes. Operands are widened to `f32` a tile at a time.
//!
//! A hidden key has the weight 0, which does not cancel a value that is not finite. So the kernels decline if a result
//! is not finite, and the op's default tells which terms count.

mod backward;
mod cache_pass;
mod few_rows;
mod forward;
mod matrix;
mod multiplier;
mod product;
mod rows;
mod tile;

use super::{matmul::Engine, transfer::Tile};
use crate::{
    device::{
        Array, Attention, AttentionOperands, AttentionSizes, Offer,
        cpu::runtime::{simd::InstructionSet, threads},
    },
    dtype::DType,
    error::Result,
};
use matrix::Matrix;
use std::{ops::Range, sync::OnceLock};
use tenshape_macros::on_demand;

/// See [`FastPaths::attention`](crate::device::FastPaths::attention).
///
/// The log-sum-exp is `[batch, heads, queries, 2]`: the largest score, and one over the sum of the exponentials
/// relative to it. A single number would lose the sum beside a mask of -1e9.
#[on_demand(unoptimized)]
pub(crate) fn attention(attention: &Attention, operands: &AttentionOperands) -> Offer<[Array; 2]> {
    // Without a fused multiply-add instruction, the default's matrix products are much faster.
    if operands.query.dtype() == DType::F64 || InstructionSet::current() == InstructionSet::Portable {
        return Ok(None);
    }
    let problem = Problem::new(attention, operands);
    if few_rows::suits(&problem) { few_rows::attend(&problem) } else { forward::attend(&problem) }
}

/// See [`FastPaths::attention_gradients`](crate::device::FastPaths::attention_gradients).
#[on_demand(unoptimized)]
pub(crate) fn gradients(
    attention: &Attention,
    operands: &AttentionOperands,
    g: &Array,
    output: &Array,
    log_sum_exp: &Array,
) -> Offer<[Array; 3]> {
    let problem = Problem::new(attention, operands);
    // That kernel rounds the scores differently, and the default is as fast for so few rows.
    if few_rows::suits(&problem) || log_sum_exp.numel() == 0 {
        return Ok(None);
    }
    // A saved copy of foreign memory has other strides, so its leading dims may fold otherwise than they did forward.
    let AttentionSizes { batch, heads, queries, .. } = problem.sizes;
    backward::gradients(&problem, g, output, &log_sum_exp.reshape([batch, heads, queries, 2].into_iter().collect())?)
}

struct Problem<'a> {
    attention: &'a Attention,
    operands: &'a AttentionOperands,
    sizes: AttentionSizes,
    group: usize,
    /// The rows of each key head.
    rows: usize,
    /// The key heads of the whole batch, which are numbered through it.
    key_heads: usize,
    /// The instructions that multiply the operands as `bf16`, if the processor has any.
    bf16_engine: Option<Engine>,
    /// The scale, as a factor of the queries and one of their products with the keys.
    scales: [f32; 2],
}

#[on_demand(unoptimized)]
impl<'a> Problem<'a> {
    fn new(attention: &'a Attention, operands: &'a AttentionOperands) -> Self {
        let sizes = operands.sizes();
        let (group, rows) = (sizes.group(), sizes.group() * sizes.queries);
        let engine = Engine::choose(operands.query.dtype(), [rows, sizes.depth.min(sizes.width), sizes.keys]);
        let bf16_engine = matches!(engine, Engine::Bf16(_)).then_some(engine);
        // Scaling the queries is cheaper, but only a power of two leaves them exact as `bf16`.
        let scale = attention.scale as f32;
        let is_power_of_two = scale.to_bits().trailing_zeros() >= f32::MANTISSA_DIGITS - 1;
        let scales = if bf16_engine.is_none() || is_power_of_two { [scale, 1.0] } else { [1.0, scale] };
        Self { attention, operands, sizes, group, rows, key_heads: sizes.batch * sizes.key_heads, bf16_engine, scales }
    }

    /// A matrix of zeros, with the padding that the products need.
    fn matrix(&self, rows: usize, columns: usize) -> Result<Matrix> {
        let step = self.bf16_engine.map_or(1, |engine| engine.blocking().overshoot);
        Matrix::zeros(rows.next_multiple_of(step), columns.next_multiple_of(step))
    }

    /// A key head's matrix in `x`, which is `[batch, key_heads, keys, any]`.
    fn keys_of(&self, x: &Array, key_head: usize) -> Tile {
        head_of(x, key_head / self.sizes.key_heads, key_head % self.sizes.key_heads)
    }

    /// The cost of so many scores, as [`threads::split`] counts it.
    fn cost(&self, rows: usize, keys: usize) -> usize {
        (rows * (self.sizes.depth + self.sizes.width + 16) / 4).saturating_mul(keys)
    }
}

/// One matrix of an array of rank 4.
#[on_demand(unoptimized)]
fn head_of(x: &Array, batch: usize, head: usize) -> Tile {
    let strides = x.layout().strides();
    let first = Tile { start: x.start(), dtype: x.dtype(), strides: [strides[2], strides[3]] };
    first.offset(batch as isize * strides[0] + head as isize * strides[1])
}

/// As [`threads::split`], for `work` that returns whether its results are finite. Returns whether all are.
#[on_demand(unoptimized)]
fn split_finite(units: usize, cost: usize, work: &(dyn Fn(Range<usize>) -> Result<bool> + Sync)) -> Result<bool> {
    let failure = OnceLock::new();
    threads::split(units, cost, &|range| {
        if failure.get().is_none()
            && let outcome @ (Ok(false) | Err(_)) = work(range)
        {
            _ = failure.set(outcome);
        }
    });
    failure.into_inner().unwrap_or(Ok(true))
}
