//! Transposes, sorts and scatters, at the sizes where their kernels change strategy.

use crate::{harness::*, support::*};
use tenshape::{DType::*, DynTensor, Result, manual_seed};

#[test]
#[ignore = "needs a GPU"]
fn transposed_operands_go_through_tiles() {
    manual_seed(0);
    for (dtype, [rows, columns]) in [(F32, [130, 72]), (F32, [67, 65]), (BF16, [136, 129]), (F64, [16, 300])] {
        let x = [drawn(&[rows, columns], dtype), drawn(&[columns, rows], dtype)];
        assert_same_result("a copy", &x[1..], |x| x[0].t()?.contiguous());
        assert_same_result("a sum", &x, |x| x[0].add(x[1].t()?));
    }
    let x = [drawn(&[3, 40, 5, 9], F32), drawn(&[3, 5, 9, 40], F32), drawn(&[40, 1, 1], F32)];
    let channels_first = |x: &DynTensor| x.permute(&[0, 3, 1, 2]);
    assert_same_result("channels last", &x[..1], |x| x[0].permute(&[0, 2, 3, 1])?.flip(&[3])?.contiguous());
    assert_same_result("two staged", &x, |x| x[0].lerp(channels_first(&x[1])?, channels_first(&x[1].neg()?)?));
    assert_same_result("a broadcast", &x, |x| x[0].lerp(channels_first(&x[1])?, &x[2]));
}

#[test]
#[ignore = "needs a GPU"]
fn sorts_of_one_tile_and_of_many() {
    manual_seed(0);
    for sizes in [[300, 3], [5, 9], [3, 1024], [2, 2048], [2, 2049], [1, 4096], [2, 11_000]] {
        for (dtype, descending) in [(I32, false), (F64, true)] {
            assert_same_result("argsort", &[drawn(&sizes, dtype)], |x| x[0].argsort(1, descending));
        }
    }
    for count in [1, 50, 512, 513, 2500] {
        assert_same_result("topk", &[drawn(&[2, 12_300], I32)], |x| Ok(x[0].topk(count, 1, count > 1)?.1));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn sort_keys_keep_the_order_of_special_values() {
    let floats = vector(&[0.0, f64::NAN, -0.0, f64::INFINITY, -f64::NAN, 0.0, f64::NEG_INFINITY, -1e-40, 1e-40, -2.0]);
    let integers = vector(&[i64::MAX, -1, i64::MIN, 0, i64::MAX, i32::MIN.into(), i32::MAX.into(), 255]);
    let all = [F64, F32, BF16].map(|dtype| floats.to_dtype(dtype)).into_iter();
    for x in all.chain([I64, I32, U8, Bool].map(|dtype| integers.to_dtype(dtype))) {
        let x = [x.unwrap()];
        for descending in [false, true] {
            assert_same_result("argsort", &x, |x| x[0].argsort(0, descending));
        }
    }
}

/// Runs of equal indices that are shorter than a chunk, that end with one, and that span many.
#[test]
#[ignore = "needs a GPU"]
fn a_few_terms_go_to_a_large_half_tensor() -> Result<()> {
    manual_seed(0);
    let x = [drawn(&[1 << 18], BF16), vector(&[9_i64, 200_000, 9, 0, 9]), drawn(&[5], BF16)];
    assert_same_result("amax", &x, |x| x[0].scatter_reduce(0, &x[1], &x[2], tenshape::ScatterReduction::Amax, true));
    assert_same_result("index_put", &x, |x| x[0].index_put(&[&x[1]], &x[2], true));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn scatters_with_runs_of_every_length() -> Result<()> {
    manual_seed(0);
    let runs = [32, 1, 31, 1, 64, 2, 200, 1, 33];
    let sorted = Vec::from_iter((0_i64..).zip(runs).flat_map(|(row, length)| vec![row; length]));
    let rows = vector(&Vec::from_iter((0..sorted.len()).map(|position| sorted[position * 7 % sorted.len()])));
    for (dtype, width) in [(BF16, 24), (BF16, 5), (F32, 8)] {
        let x = [drawn(&[runs.len() + 1, width], dtype), rows.clone(), drawn(&[sorted.len(), width], dtype)];
        assert_same_gradients("embedding", &x[..2], |x| x[1].embedding(&x[0], None));
        assert_same_result("index_add", &x, |x| x[0].index_add_scaled(0, &x[1], &x[2], 0.5));
        assert_same_result("scatter", &x, |x| {
            x[0].scatter(0, &x[1].unsqueeze(1)?.expand(&[-1, width as isize])?, &x[2])
        });
    }
    // In its own type, this total would stall at 256.
    let [total, ones] = [DynTensor::zeros(&[1], BF16, GPU)?, DynTensor::ones(&[3072], BF16, GPU)?];
    assert_eq!(values(&total.scatter_add(0, &DynTensor::zeros(&[3072], I64, GPU)?, &ones)?), [3072.0]);
    Ok(())
}
