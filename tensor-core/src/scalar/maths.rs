//! The maths that formulas are written in.
//!
//! A formula is generic over these traits and has no branches. Given a machine number it is the body of a loop
//! that the compiler vectorises, and given a [`Program`](super::Program)'s symbol it records itself.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

/// What floats and integers can both do. The ops mean what PyTorch's of the same name mean.
pub(crate) trait Number:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    /// The answer to a comparison.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + BitXor<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    fn of(constant: f64) -> Self;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    fn equals(self, other: Self) -> Self::Mask;
    fn less(self, other: Self) -> Self::Mask;
    fn at_most(self, other: Self) -> Self::Mask;
    fn is_infinite(self) -> Self::Mask;
    /// `self * factor + term`, rounded once.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn abs(self) -> Self;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    fn round(self) -> Self;
    fn trunc(self) -> Self;
    fn div_floor(self, divisor: Self) -> Self;
    fn div_trunc(self, divisor: Self) -> Self;
    fn remainder(self, divisor: Self) -> Self;
    fn pow(self, exponent: Self) -> Self;

    /// A `quick_` method is faster in a vectorised loop than the plain one, but may give NaN for unusual arguments.
    #[inline(always)]
    fn quick_remainder(self, divisor: Self) -> Self {
        self.remainder(divisor)
    }

    /// 1 for true and 0 for false.
    #[inline(always)]
    fn flag(mask: Self::Mask) -> Self {
        Self::of(1.0).only_if(mask)
    }

    /// 0, whatever `self` is.
    #[inline(always)]
    fn zero(self) -> Self {
        Self::of(0.0)
    }

    /// `self` where `mask` holds, and elsewhere 0, even if `self` is NaN there.
    #[inline(always)]
    fn only_if(self, mask: Self::Mask) -> Self {
        Self::select(mask, self, Self::of(0.0))
    }

    #[inline(always)]
    fn is_zero(self) -> Self::Mask {
        self.equals(Self::of(0.0))
    }

    #[inline(always)]
    fn is_nan(self) -> Self::Mask {
        !self.equals(self)
    }

    #[inline(always)]
    fn sign(self) -> Self {
        Self::flag(Self::of(0.0).less(self)) - Self::flag(self.less(Self::of(0.0)))
    }

    #[inline(always)]
    fn maximum(self, other: Self) -> Self {
        Self::select(self.less(other) | other.is_nan(), other, self)
    }

    #[inline(always)]
    fn minimum(self, other: Self) -> Self {
        Self::select(other.less(self) | other.is_nan(), other, self)
    }
}

/// What only integers can do.
pub(crate) trait Bits: Number {
    fn bitwise_and(self, other: Self) -> Self;
    fn bitwise_or(self, other: Self) -> Self;
    fn bitwise_xor(self, other: Self) -> Self;
    /// In both shifts, a `count` that is negative or at least the width shifts every bit out.
    fn shift_left(self, count: Self) -> Self;
    fn shift_right(self, count: Self) -> Self;
}

/// What only floats can do.
pub(crate) trait Real: Number + Div<Output = Self> {
    fn sqrt(self) -> Self;
    fn exp(self) -> Self;
    fn exp2(self) -> Self;
    fn expm1(self) -> Self;
    fn log(self) -> Self;
    fn log1p(self) -> Self;
    fn log2(self) -> Self;
    fn sin(self) -> Self;
    fn cos(self) -> Self;
    fn tan(self) -> Self;
    fn tanh(self) -> Self;
    fn erf(self) -> Self;
    fn erfc(self) -> Self;
    fn lgamma(self) -> Self;
    fn atan2(self, other: Self) -> Self;
    fn hypot(self, other: Self) -> Self;
    fn copysign(self, sign: Self) -> Self;

    fn quick_exp(self) -> Self {
        self.exp()
    }

    fn quick_log(self) -> Self {
        self.log()
    }

    fn quick_sin(self) -> Self {
        self.sin()
    }

    fn quick_cos(self) -> Self {
        self.cos()
    }

    fn quick_tan(self) -> Self {
        self.tan()
    }

    /// The share of a standard normal distribution that lies below `self`.
    fn normal_cdf(self) -> Self {
        (self * Self::of(std::f64::consts::FRAC_1_SQRT_2)).erf().mul_add(Self::of(0.5), Self::of(0.5))
    }

    /// It counts from the nearer of `self` and `end`, so that both are exact.
    #[inline(always)]
    fn interpolate(self, end: Self, weight: Self) -> Self {
        let near_start = weight.abs().less(Self::of(0.5));
        Self::select(near_start, weight, weight - Self::of(1.0))
            .mul_add(end - self, Self::select(near_start, self, end))
    }

    #[inline(always)]
    fn halved_if(self, mask: Self::Mask) -> Self {
        Self::select(mask, self * Self::of(0.5), self)
    }

    /// `self * other`, except that 0 times an infinity or NaN is 0. Finite factors keep their derivatives, even at 0.
    #[inline(always)]
    fn mul_or_zero(self, other: Self) -> Self {
        let product = self * other;
        product.only_if(!(product.is_nan() & (self.is_zero() | other.is_zero())))
    }

    /// `1 / self`, except that 0 gives 0. Nothing is divided by 0 on the way, so derivatives stay finite too.
    #[inline(always)]
    fn reciprocal_or_zero(self) -> Self {
        Self::flag(!self.is_zero()) / Self::select(self.is_zero(), Self::of(1.0), self)
    }
}

/// A formula of `N` operands, for any dtype.
pub(crate) trait NumberFormula<const N: usize> {
    fn apply<V: Number>(operands: [V; N]) -> V;
}

/// A formula of `N` operands, for floats.
pub(crate) trait RealFormula<const N: usize> {
    fn apply<V: Real>(operands: [V; N]) -> V;
}

impl<F: NumberFormula<N>, const N: usize> RealFormula<N> for F {
    #[inline(always)]
    fn apply<V: Real>(operands: [V; N]) -> V {
        <F as NumberFormula<N>>::apply(operands)
    }
}

/// A formula of `N` operands, for integers.
pub(crate) trait BitsFormula<const N: usize> {
    fn apply<V: Bits>(operands: [V; N]) -> V;
}

impl<F: NumberFormula<N>, const N: usize> BitsFormula<N> for F {
    #[inline(always)]
    fn apply<V: Bits>(operands: [V; N]) -> V {
        <F as NumberFormula<N>>::apply(operands)
    }
}
