//! The maths on one complex number, as real maths on its parts. It is only ever recorded, so it compiles no loop.
//!
//! Branch cuts are those of C and NumPy: the sign of a zero imaginary part says which side a number is on.

use super::{
    Number, Real, Symbol,
    table::trigonometry::{cosh, sinh},
};
use std::ops::{Add, Div, Mul, Neg, Sub};

#[derive(Clone, Copy)]
pub(crate) struct Parts {
    pub(crate) re: Symbol,
    pub(crate) im: Symbol,
}

fn of(constant: f64) -> Symbol {
    Symbol::of(constant)
}

/// The real `asinh`.
fn asinh(x: Symbol) -> Symbol {
    let size = x.abs();
    (size + size * (size / (of(1.0) + size.hypot(of(1.0))))).log1p().copysign(x)
}

impl Parts {
    pub(crate) fn new(re: Symbol, im: Symbol) -> Self {
        Self { re, im }
    }

    pub(crate) fn real(re: Symbol) -> Self {
        Self::new(re, of(0.0))
    }

    pub(crate) fn one() -> Self {
        Self::real(of(1.0))
    }

    pub(crate) fn select(mask: Symbol, yes: Self, no: Self) -> Self {
        Self::new(Symbol::select(mask, yes.re, no.re), Symbol::select(mask, yes.im, no.im))
    }

    /// A factor of 0 stays 0 beside one that has overflowed, so that a real argument has a real result.
    pub(crate) fn polar(abs: Symbol, angle: Symbol) -> Self {
        Self::new(abs * angle.cos(), Symbol::select(angle.is_zero() & abs.is_infinite(), angle, abs * angle.sin()))
    }

    pub(crate) fn is_zero(self) -> Symbol {
        self.re.is_zero() & self.im.is_zero()
    }

    pub(crate) fn is_nan(self) -> Symbol {
        self.re.is_nan() | self.im.is_nan()
    }

    pub(crate) fn is_infinite(self) -> Symbol {
        self.re.is_infinite() | self.im.is_infinite()
    }

    pub(crate) fn equals(self, other: Self) -> Symbol {
        self.re.equals(other.re) & self.im.equals(other.im)
    }

    pub(crate) fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    pub(crate) fn times_i(self) -> Self {
        Self::new(-self.im, self.re)
    }

    pub(crate) fn over_i(self) -> Self {
        Self::new(self.im, -self.re)
    }

    pub(crate) fn scale(self, factor: Symbol) -> Self {
        Self::new(self.re * factor, self.im * factor)
    }

    pub(crate) fn unscale(self, divisor: Symbol) -> Self {
        Self::new(self.re / divisor, self.im / divisor)
    }

    /// `self + constant`. Adding a complex constant would turn an imaginary part of -0 into 0.
    pub(crate) fn plus(self, constant: f64) -> Self {
        Self::new(self.re + of(constant), self.im)
    }

    /// `self * other.conj()`.
    pub(crate) fn mul_conj(self, other: Self) -> Self {
        Self::new(self.re * other.re + self.im * other.im, self.im * other.re - self.re * other.im)
    }

    pub(crate) fn abs(self) -> Symbol {
        self.re.hypot(self.im)
    }

    pub(crate) fn angle(self) -> Symbol {
        self.im.atan2(self.re)
    }

    pub(crate) fn sgn(self) -> Self {
        let abs = self.abs();
        self.unscale(Symbol::select(abs.is_zero(), of(1.0), abs))
    }

    pub(crate) fn exp(self) -> Self {
        Self::polar(self.re.exp(), self.im)
    }

    pub(crate) fn expm1(self) -> Self {
        let half_sine = (self.im * of(0.5)).sin();
        Self::new(self.re.expm1() * self.im.cos() - of(2.0) * half_sine * half_sine, self.exp().im)
    }

    /// Near the unit circle, rounding `abs` would lose the digits of its logarithm.
    pub(crate) fn log(self) -> Self {
        let (abs, x, y) = (self.abs(), self.re.abs(), self.im.abs());
        let (large, small) = (x.maximum(y), x.minimum(y));
        let near = of(0.5) * ((large - of(1.0)) * (large + of(1.0)) + small * small).log1p();
        Self::new(Symbol::select(of(0.75).less(abs) & abs.less(of(1.5)), near, abs.log()), self.angle())
    }

    pub(crate) fn log1p(self) -> Self {
        let (Self { re, im }, far) = (self, self.plus(1.0).log());
        let near = of(0.5) * (re * (re + of(2.0)) + im * im).log1p();
        Self::new(Symbol::select(re.abs().maximum(im.abs()).less(of(0.5)), near, far.re), far.im)
    }

    pub(crate) fn pow(self, exponent: Self) -> Self {
        let zero_to_it = Self::real(of(0.0).pow(exponent.re));
        let power = Self::select(self.is_zero(), zero_to_it, (exponent * self.log()).exp());
        Self::select(exponent.is_zero(), Self::one(), power)
    }

    /// The larger part of the root comes from a sum that cannot cancel. A large number is quartered, so that it fits.
    pub(crate) fn sqrt(self) -> Self {
        let Self { re, im } = self;
        let unit = of(1.0).halved_if(of(1.0).less(re.abs().maximum(im.abs())));
        let scaled = self.scale(unit * unit);
        let large = (of(0.5) * (scaled.re.abs() + scaled.abs())).sqrt() / unit;
        let (large, small) = (
            Symbol::select(im.is_infinite(), im.abs(), large),
            Symbol::select(im.is_infinite() | large.is_zero(), im.abs(), im.abs() / (large + large)),
        );
        Self::select(re.less(of(0.0)), Self::new(small, large.copysign(im)), Self::new(large, small.copysign(im)))
    }

    pub(crate) fn sinh(self) -> Self {
        Self::new(sinh(self.re) * self.im.cos(), cosh(self.re).mul_or_zero(self.im.sin()))
    }

    pub(crate) fn cosh(self) -> Self {
        Self::new(cosh(self.re) * self.im.cos(), sinh(self.re).mul_or_zero(self.im.sin()))
    }

    /// In terms of `exp(-2|re|)`, which cannot overflow, with a divisor that cannot cancel.
    pub(crate) fn tanh(self) -> Self {
        let exponent = of(-2.0) * self.re.abs();
        let (power, excess, cosine) = (exponent.exp(), exponent.expm1(), self.im.cos());
        let weight = of(4.0) * power * cosine;
        Self::new((excess * (power + of(1.0))).copysign(self.re), weight * self.im.sin())
            .unscale(excess * excess + weight * cosine)
    }

    pub(crate) fn sigmoid(self) -> Self {
        let is_negative = self.re.less(of(0.0));
        let power = Self::select(is_negative, self, -self).exp();
        Self::select(is_negative, power, Self::one()) / power.plus(1.0)
    }

    /// This and the next two are Kahan's formulas, from "Branch Cuts for Complex Elementary Functions".
    pub(crate) fn asin(self) -> Self {
        let (below, above) = ((-self).plus(1.0).sqrt(), self.plus(1.0).sqrt());
        Self::new(self.re.atan2((below * above).re), asinh(above.mul_conj(below).im))
    }

    pub(crate) fn acos(self) -> Self {
        let (below, above) = ((-self).plus(1.0).sqrt(), self.plus(1.0).sqrt());
        Self::new(of(2.0) * below.re.atan2(above.re), asinh(below.mul_conj(above).im))
    }

    pub(crate) fn acosh(self) -> Self {
        let (below, above) = (self.plus(-1.0).sqrt(), self.plus(1.0).sqrt());
        Self::new(asinh(above.mul_conj(below).re), of(2.0) * below.im.atan2(above.re))
    }

    pub(crate) fn atanh(self) -> Self {
        (self.log1p() - (-self).log1p()).scale(of(0.5))
    }
}

impl Add for Parts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }
}

impl Sub for Parts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }
}

impl Neg for Parts {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.re, -self.im)
    }
}

impl Mul for Parts {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::new(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
    }
}

/// Smith's method, which multiplies both numbers by the divisor's conjugate over its larger part, and so squares
/// nothing. That factor is halved for a large divisor, so that the sums fit too.
impl Div for Parts {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        let is_tall = divisor.re.abs().less(divisor.im.abs());
        let Self { re: large, im: small } = Self::select(is_tall, Self::new(divisor.im, divisor.re), divisor);
        let unit = of(1.0).halved_if(of(0.5).less(large.abs()));
        let ratio = (small / large).only_if(!small.is_zero()) * unit;
        let factor = Self::select(is_tall, Self::new(ratio, unit), Self::new(unit, ratio));
        self.mul_conj(factor).unscale(large * unit + small * ratio)
    }
}
