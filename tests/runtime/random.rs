//! Random draws have the right distributions, and seeded streams never change.

use crate::support::*;
use tenshape::{DType, DynTensor, Generator, Result, manual_seed};

const COUNT: usize = 200_001;

/// The Kolmogorov-Smirnov test at a significance of 0.001. Rounding to a narrow dtype may add `slack`.
#[track_caller]
fn assert_distributed_as(mut draws: Vec<f64>, cumulative: impl Fn(f64) -> f64, slack: f64) {
    draws.sort_by(f64::total_cmp);
    let count = draws.len() as f64;
    let distance = draws
        .iter()
        .enumerate()
        .map(|(rank, &x)| (cumulative(x) - (rank as f64 + 0.5) / count).abs())
        .fold(0.0, f64::max);
    assert!(distance < 1.95 / count.sqrt() + slack, "a distance of {distance}");
}

/// Pearson's test that every cell is equally likely, at about five standard deviations.
#[track_caller]
fn assert_even(cells: impl Iterator<Item = usize>, size: usize) {
    let mut counts = vec![0.0; size];
    cells.for_each(|cell| counts[cell] += 1.0);
    let (expected, freedom) = (counts.iter().sum::<f64>() / size as f64, size as f64 - 1.0);
    let statistic: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    assert!(statistic < freedom + 5.0 * (2.0 * freedom).sqrt(), "a statistic of {statistic} for {size} cells");
}

fn normal_cumulative(x: f64) -> f64 {
    0.5 * libm::erfc(-x / 2_f64.sqrt())
}

#[test]
fn uniform_and_normal_draws_have_their_distributions() -> Result<()> {
    manual_seed(10);
    for &dtype in FLOATS {
        let uniform = values(&DynTensor::rand(&[COUNT], dtype, CPU)?);
        assert!(uniform.iter().all(|x| (0.0..1.0).contains(x)));
        assert_distributed_as(uniform, |x| x, epsilon(dtype) / 2.0);
        assert_distributed_as(
            values(&DynTensor::randn(&[COUNT], dtype, CPU)?),
            normal_cumulative,
            epsilon(dtype) / 2.0,
        );
    }
    let shifted = DynTensor::normal_sized(3.0, 0.5, &[COUNT], DType::F32, CPU)?;
    assert_distributed_as(values(&shifted), |x| normal_cumulative((x - 3.0) / 0.5), 0.0);
    Ok(())
}

#[test]
fn normal_draws_have_tails() -> Result<()> {
    manual_seed(11);
    let beyond = DynTensor::randn(&[4_000_000], DType::F32, CPU)?.abs()?.gt(4.0)?.sum()?.item::<i64>()?;
    // 253 are expected, with a deviation of 16.
    assert!((190..=316).contains(&beyond), "{beyond}");
    Ok(())
}

#[test]
fn neighbouring_draws_are_independent() -> Result<()> {
    manual_seed(12);
    for dtype in [DType::F32, DType::F64] {
        let normal = values(&DynTensor::randn(&[COUNT], dtype, CPU)?).into_iter().map(normal_cumulative).collect();
        for draws in [values(&DynTensor::rand(&[COUNT], dtype, CPU)?), normal] {
            for lag in 1..=4 {
                assert_even(
                    draws.chunks_exact(lag + 1).map(|run| (run[0] * 16.0) as usize * 16 + (run[lag] * 16.0) as usize),
                    256,
                );
            }
        }
    }
    Ok(())
}

#[test]
fn integers_and_permutations_are_even() -> Result<()> {
    manual_seed(13);
    assert_even(
        values(&DynTensor::randint(-3, 34, &[COUNT], DType::I32, CPU)?).into_iter().map(|x| (x + 3.0) as usize),
        37,
    );
    // A span of three quarters of 2^64 shows any bias in the low digits.
    let huge = DynTensor::randint(i64::MIN, 1 << 62, &[COUNT], DType::I64, CPU)?.to_vec::<i64>()?;
    assert_even(huge.into_iter().map(|x| x.rem_euclid(3) as usize), 3);
    let orders = (0..6000).map(|_| values(&DynTensor::randperm(3, DType::I64, CPU).unwrap()));
    assert_even(orders.map(|order| order[0] as usize * 2 + usize::from(order[1] < order[2])), 6);
    Ok(())
}

#[test]
fn seeded_streams_are_pinned() -> Result<()> {
    manual_seed(42);
    assert_eq!(DynTensor::rand(&[3], DType::F32, CPU)?.to_vec::<f32>()?, [0.612_959_86, 0.468_586_5, 0.073_231_7]);
    assert_eq!(DynTensor::randn(&[3], DType::F32, CPU)?.to_vec::<f32>()?, [-0.073_181_49, 0.139_137_58, -1.106_665]);
    assert_eq!(DynTensor::rand(&[1], DType::F64, CPU)?.to_vec::<f64>()?, [0.658_315_527_212_309_3]);
    assert_eq!(DynTensor::randn(&[1], DType::F64, CPU)?.to_vec::<f64>()?, [-1.080_815_497_634_370_5]);
    assert_eq!(DynTensor::randint(0, 100, &[3], DType::I64, CPU)?.to_vec::<i64>()?, [23, 4, 18]);
    assert_eq!(DynTensor::randperm(5, DType::I64, CPU)?.to_vec::<i64>()?, [0, 4, 2, 1, 3]);
    Ok(())
}

#[test]
fn generators_do_not_disturb_each_other() {
    let draw = || values(&DynTensor::rand(&[3], DType::F32, CPU).unwrap());
    manual_seed(1);
    let (first, second) = (draw(), draw());
    manual_seed(1);
    let mut own = Generator::new(1);
    assert_eq!([own.scope(draw), draw(), own.scope(draw)], [&first, &first, &second].map(Vec::clone));
    std::thread::spawn(|| manual_seed(2)).join().unwrap();
    assert_eq!(draw(), second);
}

#[test]
fn impossible_draws_are_errors() {
    assert!(message(DynTensor::randint(3, 3, &[1], DType::I64, CPU)).contains("3..3 is empty"));
    assert!(message(DynTensor::randint(0, 300, &[1], DType::U8, CPU)).contains("u8 does not hold"));
    assert!(message(DynTensor::randperm(3000, DType::F16, CPU)).contains("f16 does not hold"));
    assert!(message(DynTensor::randn(&[1], DType::I64, CPU)).contains("needs floats"));
    assert!(message(DynTensor::normal(0.0, vector(&[1.0_f32, -1.0]))).contains("negative"));
}

#[test]
fn the_first_block_is_random123s_known_answer() {
    manual_seed(0);
    let expected =
        [0x6627_e8d5_u32, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8].map(|word| f64::from(word >> 8) / 16_777_216.0);
    assert_eq!(values(&DynTensor::rand(&[4], DType::F32, CPU).unwrap()), expected);
}
