//! Ranks, searches, counts and distances of long inputs against plain loops, and what those ops refuse.

use crate::support::*;
use std::collections::BTreeMap;
use tenshape::{
    DType, DynTensor, QuantileMethod, Result,
    autograd::{GradOptions, grad_using},
    manual_seed,
};

const LENGTH: usize = 20_011;

fn integers(high: i64, sizes: &[usize]) -> Result<DynTensor> {
    DynTensor::randint(0, high, sizes, DType::I64, CPU)
}

#[test]
fn ranks_and_counts_agree_with_a_plain_sort() -> Result<()> {
    manual_seed(40);
    let x = integers(5000, &[LENGTH])?;
    let mut sorted = x.to_vec::<i64>()?;
    sorted.sort_unstable();
    for k in [1, 2, 40, LENGTH / 3, LENGTH] {
        assert_eq!(x.kthvalue(k, 0)?.0.item::<i64>()?, sorted[k - 1]);
    }
    assert_eq!(x.median()?.item::<i64>()?, sorted[LENGTH / 2]);
    assert_eq!(x.to_dtype(DType::F32)?.quantile(0.1)?.item::<f32>()?, sorted[LENGTH / 10] as f32);

    let mut counts = vec![0_i64; 5000];
    sorted.iter().for_each(|&value| counts[value as usize] += 1);
    assert_eq!(x.bincount(5000)?, vector(&counts));
    assert_eq!(x.to_dtype(DType::F32)?.add(0.5)?.histc(5000, 0.0, 5000.0)?.to_dtype(DType::I64)?, vector(&counts));
    let range = DynTensor::arange(0, 5000, 1, DType::I64, CPU)?;
    assert_eq!(range.repeat_interleave(vector(&counts), 0)?, vector(&sorted));
    assert_eq!(vector(&sorted).searchsorted(&range, true)?, vector(&counts).cumsum(0)?);

    let (distinct, inverse, found) = x.unique_with_counts()?;
    counts.retain(|&count| count > 0);
    sorted.dedup();
    assert_eq!((distinct.index_select(0, &inverse)?, distinct, found), (x, vector(&sorted), vector(&counts)));
    Ok(())
}

#[test]
fn distinct_rows_are_those_of_an_ordered_map() -> Result<()> {
    manual_seed(41);
    let (x, mut counts) = (integers(2, &[3000, 11])?, BTreeMap::new());
    x.to_vec::<i64>()?.chunks(11).for_each(|row| *counts.entry(row.to_vec()).or_insert(0_i64) += 1);
    let (rows, inverse, found) = x.unique_with_counts_dim(0)?;
    assert!(rows.to_vec::<i64>()?.iter().eq(counts.keys().flatten()));
    assert!(found.to_vec::<i64>()?.iter().eq(counts.values()));
    assert_eq!(rows.index_select(0, &inverse)?, x);
    Ok(())
}

#[test]
fn running_extremes_agree_with_a_plain_loop() -> Result<()> {
    manual_seed(42);
    // A walk whose exponentials span more than `f64` can.
    let x = (DynTensor::randn(&[LENGTH], DType::F64, CPU)? * 30)?.cumsum(0)?;
    let (walk, mut best, mut total) = (values(&x), 0, f64::NEG_INFINITY);
    let (mut positions, mut totals) = (Vec::new(), Vec::new());
    for (position, &value) in walk.iter().enumerate() {
        best = if value >= walk[best] { position } else { best };
        total = total.max(value) + (-(total - value).abs()).exp().ln_1p();
        positions.push(best as i64);
        totals.push(total);
    }
    assert_eq!(x.cummax(0)?.1, vector(&positions));
    assert_close(&values(&x.logcumsumexp(0)?), &totals, 1e-13, "logcumsumexp");
    Ok(())
}

#[test]
fn masked_elements_give_logcumsumexp_no_nan_gradient() -> Result<()> {
    let x = leaf(&[f32::NEG_INFINITY, f32::NEG_INFINITY, 1.0, f32::NEG_INFINITY, 1.0]);
    x.logcumsumexp(0)?.narrow(0, 2, 3)?.sum()?.backward()?;
    assert_eq!(grad(&x), [0.0, 0.0, 2.5, 0.0, 0.5]);
    Ok(())
}

#[test]
fn distances_in_blocks_are_those_of_all_the_differences() -> Result<()> {
    manual_seed(43);
    let draw = |sizes: &[usize]| DynTensor::randn(sizes, DType::F64, CPU);
    let (operands, weights) = (vec![tracked(draw(&[3, 300])?), tracked(draw(&[2, 150, 300])?)], draw(&[2, 3, 150])?);
    let results = |distances: DynTensor| -> Result<Vec<f64>> {
        let gradients = grad_using(&distances, &operands, Some(&weights), GradOptions::new())?;
        Ok([values(&distances), values(&gradients[0]), values(&gradients[1])].concat())
    };
    let plain = operands[0].unsqueeze(1)?.sub(operands[1].unsqueeze(1)?)?.abs()?.sum_dim(-1)?;
    assert_close(&results(operands[0].cdist_using(&operands[1], 1.0)?)?, &results(plain)?, 1e-13, "cdist");
    Ok(())
}

#[test]
fn sizes_that_overflow_are_refused() -> Result<()> {
    let x = ones(&[3]);
    assert!(message(x.repeat_interleave(i64::MAX, 0)).contains("overflows"));
    assert!(message(x.repeat_interleave(vector(&[i64::MAX, i64::MAX, 4]), 0)).contains("overflows"));
    assert!(message(x.repeat_interleave(vector(&[1_i64, -1, 1]), 0)).contains("cannot repeat -1 times"));
    assert!(message(x.diag(isize::MIN)).contains("overflows"));
    assert!(message(x.histc(usize::MAX, 0.0, 1.0)).contains("overflows"));
    assert!(message(vector(&[i64::MAX]).bincount(0)).contains("overflows"));
    assert!(message(vector(&[f32::NAN]).histc(2, 0.0, 0.0)).contains("not finite"));
    assert!(message(x.quantiles(&[f64::NAN], None, false, QuantileMethod::Lower)).contains("from 0 to 1"));
    assert!(message(ones(&[1; 8]).unfold(0, 1, 1)).contains("rank 9"));
    assert_eq!(x.unfold(0, 2, usize::MAX)?.size(), [1, 2]);
    Ok(())
}

#[test]
fn a_write_to_overlapping_windows_treats_them_apart() -> Result<()> {
    let mut windows = vector(&[1_i64, 2, 3]).unfold(0, 2, 1)?;
    windows.add_(vector(&[10_i64, 20]))?;
    assert_eq!(values(&windows), [11.0, 22.0, 12.0, 23.0]);
    Ok(())
}
