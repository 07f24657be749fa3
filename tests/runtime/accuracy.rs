//! The error of each op whose row states a bound, in units in the last place, against the system's `f64` functions.
//!
//! It samples one `f32` in 1021. `ULP_STRIDE=1 cargo test --release --test runtime accuracy -- --nocapture` tries all.
//! For `f64` the reference is itself rounded, so those bounds are of the difference between the two.

use crate::{
    support::*,
    table::{Row, rows},
};
use std::{
    env,
    f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2},
    thread,
};
use tenshape::{
    DType, DynTensor, Result,
    autograd::{GradOptions, grad_using},
    bf16, f16, manual_seed,
};

/// Each is tried with both signs.
#[rustfmt::skip]
const EDGES: [f64; 24] = [
    0.0, f64::INFINITY, f64::NAN, 0.5, 1.0, 2.0, 3.0, FRAC_PI_2, 1e30, 1e-40, 131_072.0, 1e9,
    f32::MAX as f64, f32::MIN_POSITIVE as f64, 1.4e-45, 88.722_83, 88.722_84, 103.97,
    f64::MAX, f64::MIN_POSITIVE, 5e-324, 709.782_712_893_383, 709.782_712_893_385, 745.13,
];

fn edges() -> impl Iterator<Item = f64> + Clone {
    EDGES.into_iter().flat_map(|x| [x, -x])
}

/// Numbers of every size, with many of ordinary size, whole, or close to a multiple of π / 2.
fn draws() -> Vec<f64> {
    const EACH: usize = 1 << 15;
    let bits = DynTensor::randint(i64::MIN, i64::MAX, &[EACH], DType::I64, CPU).unwrap().to_vec::<i64>().unwrap();
    let normal = values(&DynTensor::randn(&[EACH], DType::F64, CPU).unwrap());
    let kinds = |(bits, x): (i64, f64)| {
        let [double, single] = [f64::from_bits(bits as u64), f32::from_bits(bits as u32).into()];
        [
            double,
            single,
            x,
            3.0 * x,
            300.0 * x,
            (9.0 * x).round(),
            (3e4 * x).round() * FRAC_PI_2,
            1.0 + x / 64.0,
            1e7 * x,
        ]
    };
    bits.into_iter().zip(normal).flat_map(kinds).collect()
}

/// The largest error of one op in one dtype so far, and its arguments.
struct Worst<'a> {
    row: &'a Row,
    dtype: DType,
    error: f64,
    at: [f64; 2],
}

impl<'a> Worst<'a> {
    fn new(row: &'a Row, dtype: DType) -> Self {
        Self { row, dtype, error: 0.0, at: [0.0; 2] }
    }

    fn add(&mut self, operands: &[DynTensor]) {
        let operands = Vec::from_iter(operands.iter().map(|x| x.to_dtype(self.dtype).unwrap()));
        let found = &values(&(self.row.call)(&operands).unwrap())[..];
        let (left, right) = (&values(&operands[0])[..], &values(&operands[self.row.arity - 1])[..]);
        let (name, reference, epsilon) = (self.row.name, self.row.reference.unwrap(), epsilon(self.dtype));
        let (round, least_normal): (fn(f64) -> f64, f64) = match self.dtype {
            DType::F16 => (|x| f16::from_f64(x).into(), f16::MIN_POSITIVE.into()),
            DType::BF16 => (|x| bf16::from_f64(x).into(), bf16::MIN_POSITIVE.into()),
            DType::F32 => (|x| (x as f32).into(), f32::MIN_POSITIVE.into()),
            _ => (|x| x, f64::MIN_POSITIVE),
        };
        for position in 0..found.len() {
            let (found, at) = (found[position], [left[position], right[position]]);
            let exact = reference(&at);
            let rounded = round(exact);
            if !rounded.is_finite() || exact == 0.0 {
                let is_same = found.to_bits() == rounded.to_bits() || (found.is_nan() && exact.is_nan());
                assert!(is_same, "{name} in {} is {found} at {at:?}, not {exact}", self.dtype);
                continue;
            }
            let power_of_two = f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits()).max(least_normal);
            let error = (found - exact).abs() / (power_of_two * epsilon);
            assert!(error.is_finite(), "{name} in {} is {found} at {at:?}, not {exact}", self.dtype);
            if error > self.error {
                (self.error, self.at) = (error, at);
            }
        }
    }

    fn assert_within(&self, bound: f64) {
        let at = &self.at[..self.row.arity];
        let report = format!("{} in {}: {:.2} ULPs at {at:?}", self.row.name, self.dtype, self.error);
        println!("{report}");
        assert!(self.error <= bound, "{report}");
    }
}

/// Calls `check` with each row of `arity` operands that states its bounds, all at once.
fn check_rows(arity: usize, check: impl Fn(&Row, [f64; 2]) + Sync) {
    let rows = Vec::from_iter(rows().into_iter().filter(|row| row.arity == arity && row.ulps.is_some()));
    assert!(!rows.is_empty());
    thread::scope(|scope| {
        for row in &rows {
            scope.spawn(|| check(row, row.ulps.unwrap()));
        }
    });
}

#[test]
fn functions_of_one_argument_are_within_their_bounds() {
    manual_seed(30);
    let chosen = [vector(&Vec::from_iter(edges().chain(draws())))];
    let stride = env::var("ULP_STRIDE").map_or(1021, |stride| stride.parse().expect("a number"));
    let halves = [
        vector(&Vec::from_iter((0..=u16::MAX).map(f16::from_bits))),
        vector(&Vec::from_iter((0..=u16::MAX).map(bf16::from_bits))),
    ];
    check_rows(1, |row, bounds| {
        for (dtype, bound) in [DType::F32, DType::F64].into_iter().zip(bounds) {
            let mut worst = Worst::new(row, dtype);
            worst.add(&chosen);
            let mut singles = (0..=u32::MAX).step_by(stride).map(f32::from_bits).peekable();
            while dtype == DType::F32 && singles.peek().is_some() {
                worst.add(&[vector(&Vec::from_iter(singles.by_ref().take(1 << 14)))]);
            }
            worst.assert_within(bound);
        }
        // A half is the result in `f32`, rounded once.
        for every_value in &halves {
            let mut worst = Worst::new(row, every_value.dtype());
            worst.add(std::slice::from_ref(every_value));
            worst.assert_within(0.5 + bounds[0] * epsilon(DType::F32) / epsilon(every_value.dtype()));
        }
    });
}

#[test]
fn functions_of_two_arguments_are_within_their_bounds() {
    manual_seed(31);
    let (left, mut right) = (draws(), draws());
    // Every kind of number meets every other.
    right.chunks_mut(9).enumerate().for_each(|(position, kinds)| kinds.rotate_left(position % 9));
    let pairs = edges().flat_map(|x| edges().map(move |y| (x, y))).chain(left.into_iter().zip(right));
    let (left, right): (Vec<f64>, Vec<f64>) = pairs.unzip();
    let operands = [vector(&left), vector(&right)];
    check_rows(2, |row, bounds| {
        for (dtype, bound) in [DType::F32, DType::F64].into_iter().zip(bounds) {
            let mut worst = Worst::new(row, dtype);
            worst.add(&operands);
            worst.assert_within(bound);
        }
    });
}

#[test]
fn whole_powers_are_exact() -> Result<()> {
    for (dtype, limit) in [(DType::F32, 1 << 24), (DType::F64, 1 << 53)] {
        let power = |base: i64, exponent: u32| Some([base, exponent.into(), base.checked_pow(exponent)?]);
        let cases = (-99..100).flat_map(|base| (0..54).filter_map(move |exponent| power(base, exponent)));
        let cases = Vec::from_iter(cases.filter(|case| case[2].unsigned_abs() <= limit));
        let column = |position: usize| vector(&Vec::from_iter(cases.iter().map(|case| case[position]))).to_dtype(dtype);
        assert_eq!(column(0)?.pow(column(1)?)?, column(2)?);
    }
    Ok(())
}

#[test]
fn gelu_is_as_close_as_its_plain_formula_would_be() -> Result<()> {
    let x = DynTensor::linspace(-9.0, 9.0, 200_001, DType::F32, CPU)?;
    for (x, found) in values(&x).into_iter().zip(values(&x.gelu()?)) {
        let exact = 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2);
        assert!((found - exact).abs() <= 1.5 * epsilon(DType::F32) * x.abs(), "{found} at {x}, not {exact}");
    }
    Ok(())
}

#[test]
fn the_gradients_of_huge_angles_are_precise_too() -> Result<()> {
    let angles = [0.5, 2e5, -3e9, 1e30];
    let x = leaf(&angles);
    (x.sin()? + x.cos()?)?.sum()?.backward()?;
    assert_close(&grad(&x), &angles.map(|x| f64::from(x).cos() - f64::from(x).sin()), 3e-7, "sin + cos");
    Ok(())
}

#[test]
fn hyperbolic_functions_have_their_derivatives_at_zero_and_near_overflow() -> Result<()> {
    let points = [0.0, -0.0, 1e-30, -41.0, 88.0];
    let x = leaf(&points);
    let slope = |y: DynTensor| grad_using(y.sum()?, &x, None, GradOptions::new().create_graph(true));
    let at_points = |exact: fn(f64) -> f64| points.map(|x| exact(x.into()));
    assert_close(&values(&slope(slope(x.cosh()?)?)?), &at_points(f64::cosh), 1e-6, "cosh''");
    assert_close(&values(&slope(slope(x.sinh()?)?)?), &at_points(f64::sinh), 1e-6, "sinh''");

    let largest = leaf(&[89.25]);
    largest.sinh()?.backward()?;
    assert_close(&grad(&largest), &[89.25_f64.cosh()], 1e-6, "sinh'");

    let huge = leaf(&[-1e30]);
    huge.asinh()?.mul(1e30)?.backward()?;
    assert_close(&grad(&huge), &[1.0], 1e-6, "asinh'");
    Ok(())
}

#[test]
fn halves_convert_as_single_values_do() {
    // Every half, the ties between neighbours, and the floats on either side of those.
    let around = |bits: u32, dropped: u32| [0, 1, 2].map(|step| f32::from_bits(bits + (1 << (dropped - 1)) + step - 1));
    let (halves, brains) = ((0..=u16::MAX).map(f16::from_bits), (0..=u16::MAX).map(bf16::from_bits));
    let singles = halves.clone().flat_map(|half| around(half.to_f32().to_bits(), 13));
    let singles = Vec::from_iter(singles.chain(brains.clone().flat_map(|half| around(half.to_f32().to_bits(), 16))));
    macro_rules! check {
        ($($type:ty, $all:expr;)*) => {$(
            let narrowed = vector(&Vec::from_iter(singles.iter().map(|&single| <$type>::from_f32(single))));
            let widened = vector(&Vec::from_iter($all.clone().map(<$type>::to_f32)));
            let (floats, all) = (vector(&singles), vector(&Vec::from_iter($all)));
            on_each_instruction_set(|set| {
                assert!(bits(&floats.to_dtype(narrowed.dtype()).unwrap()) == bits(&narrowed), "{set:?}");
                assert!(bits(&all.to_dtype(DType::F32).unwrap()) == bits(&widened), "{set:?}");
            });
        )*};
    }
    check!(f16, halves; bf16, brains;);
}
