//! The forward pass for too few rows to fill a vector, as when a token is generated against a cache.
//!
//! Its time goes into reading the keys and the values, so it reads them in place, with vectors along their rows. A unit
//! of work attends to one part of the keys, and the parts' results are then merged.

use super::{
    Problem,
    cache_pass::{RUN_KEYS, pass},
    matrix::Matrix,
    rows::{Block, DRAWS_SLACK, masked, shift},
    split_finite,
};
use crate::{
    device::{
        Array, Offer,
        cpu::{
            kernels::{
                Shared,
                reduce::fold::{MaxOfNumbers, Sum, fold},
                workspace,
            },
            runtime::simd::vectorized,
        },
    },
    dtype::DType,
    scalar::{Real, exp_of_negative},
};
use std::ops::Range;
use tenshape_macros::on_demand;

const MAX_ROWS: usize = 8;
const MAX_PART_KEYS: usize = 512;
/// A short cache of few heads is cut into parts down to this size, until the threads have so many units to share.
const MIN_PART_KEYS: usize = 32;
const MIN_UNITS: usize = 12;

#[on_demand(unoptimized)]
pub(super) fn suits(problem: &Problem<'_>) -> bool {
    let has_contiguous_rows = |x: &Array| x.layout().strides()[3] == 1;
    problem.rows <= MAX_ROWS
        && has_contiguous_rows(&problem.operands.key)
        && has_contiguous_rows(&problem.operands.value)
}

/// The log-sum-exp is left empty.
#[on_demand(unoptimized)]
pub(super) fn attend(problem: &Problem<'_>) -> Offer<[Array; 2]> {
    let (sizes, rows, keys) = (problem.sizes, problem.rows, problem.block(0, 0).keys_seen());
    let parts = keys.div_ceil(MAX_PART_KEYS).max(MIN_UNITS.div_ceil(problem.key_heads).min(keys / MIN_PART_KEYS));
    let part_keys = keys.div_ceil(parts.max(1));
    // For each row of each part: the weighted values, the largest score, and the sum of the exponentials.
    let (record, units) = (sizes.width + 2, problem.key_heads * parts);
    let records = workspace(&[units, rows, record], DType::F32)?;
    let shared = Shared::<f32>::start_of(&records);

    // Reading a key from main memory, where a model's weights have pushed it, costs about as much as twelve rows do.
    split_finite(units, problem.cost(rows + 12, part_keys), &|units| {
        let (mut queries, mut sums) = (problem.staging()?, problem.staging()?);
        let has_factors = usize::from(problem.operands.mask.is_some() || problem.attention.dropout.is_some());
        let (mut scores, mut factors) =
            (Matrix::zeros(rows, part_keys)?, Matrix::zeros(has_factors * rows, part_keys + DRAWS_SLACK)?);
        for unit in units {
            let (key_head, first) = (unit / parts, unit % parts * keys / parts);
            let (block, keys) = (problem.block(key_head, 0), first..(unit % parts + 1) * keys / parts);
            let [key, value] =
                [&problem.operands.key, &problem.operands.value].map(|x| problem.keys_of(x, key_head).row(first));
            key.prefetch([keys.len().min(RUN_KEYS / 2), sizes.depth]);
            block.load_queries(&mut queries);
            sums.rows_mut(0..rows).fill(0.0);
            // SAFETY: the operands have these keys, the matrices have room, and the records are this unit's own.
            unsafe {
                pass::<false>(key, Some(value), [rows, keys.len(), sizes.depth], &queries, &scores);
                let terms = exponentiate(&block, keys.clone(), &mut scores, &mut factors);
                pass::<true>(value, None, [rows, keys.len(), sizes.width], &sums, &scores);
                for (row, terms) in terms[..rows].iter().enumerate() {
                    let (values, rest) = shared.write((unit * rows + row) * record, record).split_at_mut(sizes.width);
                    values.write_copy_of_slice(&sums.row(row)[..sizes.width]);
                    rest.write_copy_of_slice(terms);
                }
            }
        }
        Ok(true)
    })?;

    // SAFETY: the blocks cover the rows, and unless all are stored the array is dropped unread.
    let output = unsafe { problem.operands.uninit_output()? };
    let is_finite = split_finite(problem.key_heads, parts * rows * record, &|key_heads| {
        let mut merged = problem.staging()?;
        Ok(key_heads.into_iter().all(|key_head| {
            let of_head = &records.as_slice::<f32>()[key_head * parts * rows * record..][..parts * rows * record];
            for row in 0..rows {
                merge(of_head.chunks(record).skip(row).step_by(rows), &mut merged.row_mut(row)[..sizes.width]);
            }
            // SAFETY: no other unit has this key head.
            unsafe { problem.block(key_head, 0).store(&merged, &output) };
            merged.is_finite(rows)
        }))
    })?;
    Ok(if is_finite { Some([output, workspace(&[0], DType::F32)?]) } else { None })
}

/// Masks the scores, and turns them into exponentials with dropout. Returns each row's largest score, and the sum of
/// its exponentials. `factors` is scratch space.
#[on_demand(unoptimized)]
fn exponentiate(
    block: &Block<'_>,
    keys: Range<usize>,
    scores: &mut Matrix,
    factors: &mut Matrix,
) -> [[f32; 2]; MAX_ROWS] {
    let Problem { operands, attention, .. } = block.problem;
    if let Some(mask) = &operands.mask {
        block.load_mask(mask, keys.clone(), factors);
    }
    let (staircase, mut terms) = (block.staircase(&keys), [[f32::NEG_INFINITY, 0.0]; MAX_ROWS]);
    for (row, terms) in terms[..block.rows].iter_mut().enumerate() {
        let (scores, hidden) = scores.row_mut(row)[..keys.len()].split_at_mut(staircase.keys_seen(row + 1, keys.len()));
        hidden.fill(0.0);
        if scores.is_empty() {
            continue;
        }
        let mask = if operands.mask.is_some() { factors.row(row) } else { &[] };
        *terms = vectorized!(writing scores, {
            for (score, &term) in scores.iter_mut().zip(mask) {
                *score = masked(*score, term);
            }
            let largest = fold::<f32, MaxOfNumbers>(scores);
            for score in &mut *scores {
                *score = exp_of_negative(*score - shift(largest));
            }
            [largest, fold::<f32, Sum>(scores)]
        });
    }
    if let Some(dropout) = &attention.dropout {
        block.draw_dropout(dropout, keys, factors);
        for row in 0..block.rows {
            scores.row_mut(row).iter_mut().zip(factors.row(row)).for_each(|(weight, factor)| *weight *= factor);
        }
    }
    terms
}

/// Combines one row's `records` into its output.
fn merge<'a>(records: impl Iterator<Item = &'a [f32]> + Clone, output: &mut [f32]) {
    let (width, mut total) = (output.len(), 0.0);
    let largest = records.clone().fold(f32::NEG_INFINITY, |largest, record| largest.max(record[width]));
    output.fill(0.0);
    for record in records {
        let rescaling = (record[width] - shift(largest)).exp();
        total += record[width + 1] * rescaling;
        output.iter_mut().zip(record).for_each(|(sum, term)| *sum += term * rescaling);
    }
    let reciprocal = total.reciprocal_or_zero();
    output.iter_mut().for_each(|sum| *sum *= reciprocal);
}
