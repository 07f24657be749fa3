//! Special functions as formulas, so that one text serves every device and precision.
//!
//! Those that gradients use give each branch an argument that is safe for it, since a second derivative runs through
//! the branch that was not chosen too.

use super::Real;
use std::f64::consts::{FRAC_2_SQRT_PI, PI};

/// `(erfinv(x) / x - √π / 2) / (w * v)` as a polynomial in `v - 17 / 64`, where `w = -log(1 - x²)` and
/// `v = 1 / sqrt(w + 7)`. It is a Chebyshev fit over every `f64` below 1.
#[rustfmt::skip]
const ERFINV: [f64; 38] = [
    0.8532721590208455, -0.8930617669133374, -9.282111522110943, -69.58631029908004, 9.399665580522731,
    4758.928028971243, 30937.027485688723, -170646.07602005333, -3052310.843323608, -1878494.0024631182,
    189889977.15484467, 858566337.8055409, -7573092518.665511, -79369760174.87697, 40523547898.869316,
    4666559795542.221, 24735626259554.543, -160028621625750.84, -2629062899716127.0, -2377740270829600.5,
    1.698715674690151e17, 9.046101652179054e17, -7.378899518659411e18, -8.621604078909827e19, 1.578010916580796e20,
    5.621991283279165e21, 5.52779591422974e21, -2.7909703904700034e23, -7.173034828218124e23, 1.065349348557432e25,
    3.625854503816746e25, -3.0400058412444112e26, -1.0956639867465414e27, 6.09682662984168e27, 1.9343087220248343e28,
    -7.625671555511315e28, -1.5486552900505678e29, 4.441053987741151e29,
];

/// The positive zero of `digamma`, as an `f32` and what that leaves out.
const DIGAMMA_ZERO: [f64; 2] = [1.4616321325302124, 1.2438149938918909e-8];

/// `(digamma(y) - digamma(z) - log(y / z)) / (1 / z - 1 / y)` as a polynomial in `1 / y`, where `z` is the zero plus 6.
/// It is a Chebyshev fit for `y >= 6`.
#[rustfmt::skip]
const DIGAMMA: [f64; 10] = [
    0.5111483537192915, 0.08318491447500082, -0.0011074468543619217, -0.008263366733246742, 0.0005223063950721387,
    0.0038911930259945614, -0.00047885753694349467, -0.004559456470748054, 0.0035684967938200297,
    0.0006507654959854678,
];

/// The Bernoulli numbers B₂, B₄ and so on.
const BERNOULLI: [f64; 7] = [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0];

/// `coefficients` start with the constant term.
fn polynomial<V: Real>(x: V, coefficients: &[f64]) -> V {
    let (&last, others) = coefficients.split_last().expect("a coefficient");
    others.iter().rfold(V::of(last), |sum, &coefficient| sum.mul_add(x, V::of(coefficient)))
}

pub(crate) fn erfinv<V: Real>(x: V) -> V {
    let w = -(-x).mul_add(x, V::of(1.0)).log();
    let v = V::of(1.0) / (w + V::of(7.0)).sqrt();
    let ratio = (w * v).mul_add(polynomial(v - V::of(17.0 / 64.0), &ERFINV), V::of(1.0 / FRAC_2_SQRT_PI));
    x * V::select(w.is_infinite(), w, ratio)
}

/// For the reflection formulas: whether `x` is negative, `1 - x` if so and otherwise `x`, and `πx` less the nearest
/// multiple of π, which is exact near the poles.
fn reflect<V: Real>(x: V) -> (V::Mask, V, V) {
    let is_negative = x.less(V::of(0.0));
    let angle = V::of(PI) * V::select(is_negative, x - x.round(), V::of(0.25));
    (is_negative, V::select(is_negative, V::of(1.0) - x, x), angle)
}

/// It is summed as its difference from the value at its zero. All terms then have one sign, and nothing cancels.
pub(crate) fn digamma<V: Real>(x: V) -> V {
    const SHIFT: u8 = 6;
    let ((is_negative, x, angle), zero) = (reflect(x), DIGAMMA_ZERO[0] + DIGAMMA_ZERO[1]);
    let distance = x - V::of(DIGAMMA_ZERO[0]) - V::of(DIGAMMA_ZERO[1]);
    let share = |step: u8| distance * V::of(1.0 / (zero + f64::from(step)));
    let inverse = V::of(1.0) / (x + V::of(SHIFT.into()));
    let mut sum = (share(SHIFT) * inverse).mul_add(polynomial(inverse, &DIGAMMA), share(SHIFT).log1p());
    for step in (1..SHIFT).rev() {
        sum = sum + share(step) / (x + V::of(step.into()));
    }
    let sum = V::select(x.is_infinite(), x, sum + share(0) / x);
    V::select(is_negative, V::select(angle.is_zero(), V::of(f64::NAN), sum - V::of(PI) / angle.tan()), sum)
}

/// The derivative of [`digamma`].
pub(crate) fn trigamma<V: Real>(x: V) -> V {
    const SHIFT: u8 = 10;
    let (is_negative, x, angle) = reflect(x);
    let inverse = V::of(1.0) / (x + V::of(SHIFT.into()));
    let square = inverse * inverse;
    let mut sum = square.mul_add(inverse.mul_add(polynomial(square, &BERNOULLI), V::of(0.5)), inverse);
    for step in (0..SHIFT).rev() {
        let inverse = V::of(1.0) / (x + V::of(step.into()));
        sum = inverse.mul_add(inverse, sum);
    }
    let cosecant = V::of(PI) / angle.sin();
    V::select(is_negative, cosecant.mul_add(cosecant, -sum), sum)
}

/// An angle within `±π / 2`, and the sign that turns its sine and cosine into those of `πx`.
fn half_turns<V: Real>(x: V) -> (V, V) {
    let half = x.round() * V::of(0.5);
    (V::of(PI) * (x - x.round()), V::select(half.equals(half.round()), V::of(1.0), V::of(-1.0)))
}

pub(crate) fn sinc<V: Real>(x: V) -> V {
    let (angle, sign) = half_turns(x);
    V::select(x.is_zero(), V::of(1.0), sign * angle.sin() / (V::of(PI) * x))
}

/// The derivative of [`sinc`]. Near 0 its two terms cancel, so there it is a Taylor series.
pub(crate) fn sinc_slope<V: Real>(x: V) -> V {
    let (mut series, mut term) = ([0.0; 9], PI);
    for (coefficient, power) in series.iter_mut().zip((2..).step_by(2).map(f64::from)) {
        term /= -power * (power + 1.0);
        *coefficient = power * term;
    }
    let is_near = x.abs().less(V::of(0.3));
    let (near, far) = (V::of(PI) * x.only_if(is_near), V::select(is_near, V::of(1.0), x));
    let (angle, sign) = half_turns(far);
    let difference = sign * (angle.cos() - angle.sin() / (V::of(PI) * far)) / far;
    V::select(is_near, near * polynomial(near * near, &series), difference)
}

/// Near 1/2 it is a `log1p`, which keeps the digits of a small result.
pub(crate) fn logit<V: Real>(x: V) -> V {
    let rest = V::of(1.0) - x;
    V::select(x.less(V::of(1.0 / 3.0)), (x / rest).log(), ((x + x - V::of(1.0)) / rest).log1p())
}
