//! The error of the vectorised functions, in units in the last place, against the system's `f64` functions.
//!
//! It samples one `f32` in 1021. `ULP_STRIDE=1 cargo test --release --test runtime accuracy -- --nocapture` tries all.
//! For `f64` the reference is itself rounded, so those bounds are of the difference between the two.

use crate::support::*;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2};
use tenshape::{DType, DynTensor, Result, bf16, f16, manual_seed};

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

/// The largest error so far, and its arguments.
#[derive(Default)]
struct Worst(f64, Vec<f64>);

impl Worst {
    fn add(&mut self, operands: &[DynTensor], found: &DynTensor, exact: &dyn Fn(&[f64]) -> f64) {
        let columns = Vec::from_iter(operands.iter().map(values));
        let is_single = found.dtype() == DType::F32;
        let mut at = vec![0.0; columns.len()];
        for (position, found) in values(found).into_iter().enumerate() {
            at.iter_mut().zip(&columns).for_each(|(x, column)| *x = column[position]);
            let exact = exact(&at);
            let rounded = if is_single { f64::from(exact as f32) } else { exact };
            if !rounded.is_finite() || exact == 0.0 {
                let is_same = found.to_bits() == rounded.to_bits() || (found.is_nan() && exact.is_nan());
                assert!(is_same, "{found} at {at:?}, not {exact}");
                continue;
            }
            let (digits, least) = if is_single { (23, -126) } else { (52, -1022) };
            let exponent = ((exact.abs().to_bits() >> 52) as i32 - 1023).max(least);
            let error = libm::scalbn((found - exact).abs(), digits - exponent);
            assert!(error.is_finite(), "{found} at {at:?}, not {exact}");
            if error > self.0 {
                *self = Self(error, at.clone());
            }
        }
    }

    fn assert_within(&self, bound: f64, name: &str, dtype: DType) {
        println!("{name} in {dtype}: {:.2} ULPs at {:?}", self.0, self.1);
        assert!(self.0 <= bound);
    }
}

fn check_unary(name: &str, function: fn(&DynTensor) -> Result<DynTensor>, exact: fn(f64) -> f64, bounds: [f64; 2]) {
    manual_seed(30);
    let chosen = vector(&Vec::from_iter(edges().chain(draws())));
    for (dtype, bound) in [DType::F32, DType::F64].into_iter().zip(bounds) {
        let mut worst = Worst::default();
        let mut add = |x: DynTensor| worst.add(std::slice::from_ref(&x), &function(&x).unwrap(), &|x| exact(x[0]));
        add(chosen.to_dtype(dtype).unwrap());
        let stride = std::env::var("ULP_STRIDE").map_or(1021, |stride| stride.parse().expect("a number"));
        let mut singles = (0..=u32::MAX).step_by(stride).map(f32::from_bits).peekable();
        while dtype == DType::F32 && singles.peek().is_some() {
            add(vector(&Vec::from_iter(singles.by_ref().take(1 << 14))));
        }
        worst.assert_within(bound, name, dtype);
    }
}

fn check_binary(name: &str, function: fn(&[DynTensor]) -> Result<DynTensor>, exact: fn(f64, f64) -> f64, bound: f64) {
    manual_seed(31);
    let (left, mut right) = (draws(), draws());
    // Every kind of number meets every other.
    right.chunks_mut(9).enumerate().for_each(|(position, kinds)| kinds.rotate_left(position % 9));
    let pairs = edges().flat_map(|x| edges().map(move |y| (x, y))).chain(left.into_iter().zip(right));
    let (left, right): (Vec<f64>, Vec<f64>) = pairs.unzip();
    for dtype in [DType::F32, DType::F64] {
        let operands = [&left, &right].map(|column| vector(column).to_dtype(dtype).unwrap());
        let mut worst = Worst::default();
        worst.add(&operands, &function(&operands).unwrap(), &|x| exact(x[0], x[1]));
        worst.assert_within(bound, name, dtype);
    }
}

macro_rules! within_the_documented_bounds {
    ($($name:ident: $exact:expr, $bounds:expr;)*) => {$(
        #[test]
        fn $name() {
            check_unary(stringify!($name), DynTensor::$name, $exact, $bounds);
        }
    )*};
}
within_the_documented_bounds! {
    exp: f64::exp, [2.0, 2.0];
    expm1: f64::exp_m1, [2.0, 2.0];
    log: f64::ln, [2.0, 2.0];
    log1p: f64::ln_1p, [2.0, 2.0];
    log2: f64::log2, [2.0, 2.0];
    sin: f64::sin, [2.0, 2.0];
    cos: f64::cos, [2.0, 2.0];
    tan: f64::tan, [4.0, 4.0];
    tanh: f64::tanh, [2.0, 4.0];
    sigmoid: |x| if x < 0.0 { x.exp() / (1.0 + x.exp()) } else { 1.0 / (1.0 + (-x).exp()) }, [3.0, 4.0];
    erf: libm::erf, [2.0, 2.0];
}

#[test]
fn pow() {
    check_binary("pow", |x| x[0].pow(&x[1]), f64::powf, 1.0);
}

#[test]
fn atan2() {
    check_binary("atan2", |x| x[0].atan2(&x[1]), f64::atan2, 2.0);
}

#[test]
fn remainder() {
    let exact = |x: f64, y: f64| if x % y != 0.0 && (x % y < 0.0) != (y < 0.0) { x % y + y } else { x % y };
    check_binary("remainder", |x| x[0].remainder(&x[1]), exact, 0.5);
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
fn halves_convert_as_single_values_do() -> Result<()> {
    // Every half, the ties between neighbours, and the floats on either side of those.
    let around = |bits: u32, dropped: u32| [0, 1, 2].map(|step| f32::from_bits(bits + (1 << (dropped - 1)) + step - 1));
    let (halves, brains) = ((0..=u16::MAX).map(f16::from_bits), (0..=u16::MAX).map(bf16::from_bits));
    let singles = halves.clone().flat_map(|half| around(half.to_f32().to_bits(), 13));
    let singles = Vec::from_iter(singles.chain(brains.clone().flat_map(|half| around(half.to_f32().to_bits(), 16))));
    macro_rules! check {
        ($($type:ty, $all:expr;)*) => {$(
            let narrowed = vector(&Vec::from_iter(singles.iter().map(|&single| <$type>::from_f32(single))));
            assert!(bits(&vector(&singles).to_dtype(narrowed.dtype())?) == bits(&narrowed));
            let widened = vector(&Vec::from_iter($all.clone().map(<$type>::to_f32)));
            assert!(bits(&vector(&Vec::from_iter($all)).to_dtype(DType::F32)?) == bits(&widened));
        )*};
    }
    check!(f16, halves; bf16, brains;);
    Ok(())
}
