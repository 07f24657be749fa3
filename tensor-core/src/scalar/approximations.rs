//! `f32` functions with no branch, table or call, so that loops over them vectorise.
//!
//! Each polynomial is a minimax fit on the interval that its comment gives. Every step is a correctly rounded
//! operation, so all instruction sets give the same bits.

use std::f32::consts::{LN_2, LOG2_E};

/// What the `f32` nearest to ln 2 leaves out.
const LN_2_REST: f32 = (std::f64::consts::LN_2 - LN_2 as f64) as f32;

/// Evaluates a polynomial, given from its constant term up, by Horner's rule.
macro_rules! polynomial {
    ($x:ident; $last:expr) => { $last };
    ($x:ident; $first:expr, $($rest:expr),+) => { $x.mul_add(polynomial!($x; $($rest),+), $first) };
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits((exponent.wrapping_add(127) as u32) << 23)
}

#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    // Adding this pushes the fraction out, and leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // Beyond these the result is 0 or infinite anyway. NaN passes through.
    let x = x.clamp(-104.0, 89.0);
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    let (whole, exponent) = (shifted - ROUNDER, shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32);
    let r = whole.mul_add(-LN_2_REST, whole.mul_add(-LN_2, x));
    // On |r| <= ln(2) / 2.
    let fraction = polynomial!(r; 1.0, 1.0, 0.499_999_94, 0.166_665_21, 0.041_668_277, 0.008_368_687, 0.001_381_982_5);
    // In two steps, since one power of two cannot reach the subnormals or the largest values.
    let half = exponent >> 1;
    fraction * power_of_two(half) * power_of_two(exponent.wrapping_sub(half))
}

#[inline(always)]
pub(super) fn log(x: f32) -> f32 {
    let (normal, bias) = if x < f32::MIN_POSITIVE { (x * power_of_two(23), -23.0) } else { (x, 0.0) };
    // Splits into 2^exponent * (1 + f).
    let exponent = normal.to_bits().wrapping_sub((2.0_f32 / 3.0).to_bits()) as i32 >> 23;
    let f = f32::from_bits(normal.to_bits().wrapping_sub((exponent << 23) as u32)) - 1.0;
    // On |f| <= 1/3.
    let tail = polynomial!(f;
        -0.5, 0.333_332_15, -0.249_998_02, 0.200_104_45, -0.166_803_15, 0.140_053_4, -0.121_865_02, 0.139_867_07,
        -0.128_824_14);
    let finite = (exponent as f32 + bias).mul_add(LN_2, (tail * f).mul_add(f, f));
    let edge = if x == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    let edge = if x == f32::INFINITY { x } else { edge };
    if (x > 0.0) & (x < f32::INFINITY) { finite } else { edge }
}

#[inline(always)]
pub(super) fn tanh(x: f32) -> f32 {
    let (size, z) = (x.abs(), x * x);
    // On |x| <= 0.7, where the other form would cancel.
    let tail = polynomial!(z; -0.333_331_97, 0.133_292_53, -0.053_567_484, 0.020_112_729, -0.005_155_936);
    let near = (tail * z).mul_add(size, size);
    let far = 1.0 - 2.0 / (exp(size + size) + 1.0);
    (if size < 0.7 { near } else { far }).copysign(x)
}

#[inline(always)]
pub(super) fn erf(x: f32) -> f32 {
    let (size, z) = (x.abs(), x * x);
    // erf(x) / x - 1, on |x| <= 1.
    let ratio = polynomial!(z;
        0.128_379_17, -0.376_126_3, 0.112_836_18, -0.026_855_126, 0.005_190_734, -0.000_803_076_14, 7.920_368e-5);
    let near = ratio.mul_add(size, size);
    // ln(erfc(x)), on 1 <= |x| <= 4. From there on, erf rounds to 1.
    let t = size.clamp(1.0, 4.0) - 1.0;
    let log_rest = polynomial!(t;
        -1.849_605_6, -2.638_962_7, -0.843_172_6, -0.041_260_507, 0.009_448_887, -0.001_477_727_1, 8.909_895_4e-5);
    (if size < 1.0 { near } else { 1.0 - exp(log_rest) }).copysign(x)
}

/// The cosine and sine of an angle given as a fraction of a turn in `0..1`.
#[inline(always)]
pub(super) fn cos_sin_of_turn(turn: f32) -> (f32, f32) {
    /// On a quarter turn either way.
    #[inline(always)]
    fn sine(turn: f32) -> f32 {
        let z = turn * turn;
        turn * polynomial!(z; std::f32::consts::TAU, -41.341_766, 81.608_64, -76.728_32, 40.879_35)
    }
    let centred = 0.5 - turn;
    let from_peak = centred.abs() - 0.25;
    (sine(from_peak), sine((0.25 - from_peak.abs()).copysign(centred)))
}
