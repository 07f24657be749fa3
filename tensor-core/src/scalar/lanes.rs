//! The maths on machine numbers, each of which is one lane of a vectorised loop.

use super::{
    Bits, Number, Real,
    approximations::{double, single},
};
use std::num::Wrapping;

/// A type that kernels compute in.
pub(crate) trait Lane: Number<Mask = bool> + Send + Sync + 'static {
    const IS_FLOAT: bool;
}

/// A [`Lane`] that is a float.
pub(crate) trait FloatLane: Lane + Real + Into<f64> {}

/// Evaluates `$body` with `$T` standing for the lane type of `$dtype`, which is one that kernels compute in.
macro_rules! with_lane {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::scalar::with_lane!($dtype, $T => $body;
            F32 f32, F64 f64, I64 std::num::Wrapping<i64>, I32 std::num::Wrapping<i32>, U8 std::num::Wrapping<u8>)
    };
    ($dtype:expr, float $T:ident => $body:expr) => {
        $crate::scalar::with_lane!($dtype, $T => $body; F32 f32, F64 f64)
    };
    ($dtype:expr, $T:ident => $body:expr; $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::dtype::DType::$variant => {
                type $T = $type;
                $body
            })*
            other => unreachable!("this kernel does not compute in {other}"),
        }
    };
}
pub(crate) use with_lane;

/// Methods that are always inlined, since a call would stop the loop around it from being vectorised.
macro_rules! inlined {
    ($(fn $name:ident($($parameters:tt)*) -> $output:ty $body:block)*) => {
        $(#[inline(always)] fn $name($($parameters)*) -> $output $body)*
    };
}

macro_rules! comparisons {
    () => {
        type Mask = bool;
        inlined! {
            fn select(mask: bool, yes: Self, no: Self) -> Self { if mask { yes } else { no } }
            fn equals(self, other: Self) -> bool { self == other }
            fn less(self, other: Self) -> bool { self < other }
            fn at_most(self, other: Self) -> bool { self <= other }
        }
    };
}

macro_rules! float_lane {
    ($type:ty, $functions:ident) => {
        impl Lane for $type {
            const IS_FLOAT: bool = true;
        }
        impl FloatLane for $type {}

        impl Number for $type {
            comparisons!();
            inlined! {
                fn of(constant: f64) -> Self { constant as Self }
                fn is_infinite(self) -> bool { self.abs() == Self::INFINITY }
                fn mul_add(self, factor: Self, term: Self) -> Self { self.mul_add(factor, term) }
                fn abs(self) -> Self { self.abs() }
                fn floor(self) -> Self { self.floor() }
                fn ceil(self) -> Self { self.ceil() }
                fn round(self) -> Self { self.round_ties_even() }
                fn trunc(self) -> Self { self.trunc() }
                fn div_trunc(self, divisor: Self) -> Self { (self / divisor).trunc() }
                fn pow(self, exponent: Self) -> Self { $functions::pow(self, exponent) }
                fn remainder(self, divisor: Self) -> Self { with_sign_of(divisor, self % divisor) }
                fn quick_remainder(self, divisor: Self) -> Self {
                    with_sign_of(divisor, $functions::quick_rem(self, divisor))
                }
            }

            /// Not `floor(a / b)`: that division can round up to a whole number that the true quotient is below.
            fn div_floor(self, divisor: Self) -> Self {
                if divisor == 0.0 {
                    return self / divisor;
                }
                let rest = self % divisor;
                let quotient = (self - rest) / divisor - Self::flag(rest != 0.0 && (rest < 0.0) != (divisor < 0.0));
                if quotient == 0.0 {
                    return Self::copysign(0.0, self / divisor);
                }
                quotient.floor() + Self::flag(quotient - quotient.floor() > 0.5)
            }
        }

        impl Real for $type {
            inlined! {
                fn sqrt(self) -> Self { self.sqrt() }
                fn exp(self) -> Self { $functions::exp(self) }
                fn exp2(self) -> Self { $functions::exp2(self) }
                fn expm1(self) -> Self { $functions::expm1(self) }
                fn log(self) -> Self { $functions::log(self) }
                fn log1p(self) -> Self { $functions::log1p(self) }
                fn log2(self) -> Self { $functions::log2(self) }
                fn sin(self) -> Self { self.sin() }
                fn cos(self) -> Self { self.cos() }
                fn tan(self) -> Self { self.tan() }
                fn quick_exp(self) -> Self { $functions::quick_exp(self) }
                fn quick_log(self) -> Self { $functions::quick_log(self) }
                fn quick_sin(self) -> Self { $functions::quick_sin(self) }
                fn quick_cos(self) -> Self { $functions::quick_cos(self) }
                fn quick_tan(self) -> Self { $functions::quick_tan(self) }
                fn tanh(self) -> Self { $functions::tanh(self) }
                fn erf(self) -> Self { $functions::erf(self) }
                fn normal_cdf(self) -> Self { $functions::normal_cdf(self) }
                fn atan2(self, other: Self) -> Self { $functions::atan2(self, other) }
                fn erfc(self) -> Self { libm::Libm::<Self>::erfc(self) }
                fn lgamma(self) -> Self { libm::Libm::<Self>::lgamma(self) }
                fn hypot(self, other: Self) -> Self { libm::Libm::<Self>::hypot(self, other) }
                fn copysign(self, sign: Self) -> Self { self.copysign(sign) }
            }
        }
    };
}
float_lane!(f32, single);
float_lane!(f64, double);

/// Turns what `%` leaves into a remainder with the sign of the divisor.
#[inline(always)]
fn with_sign_of<T: Lane>(divisor: T, rest: T) -> T {
    T::select(!rest.is_zero() & (rest.less(T::of(0.0)) != divisor.less(T::of(0.0))), rest + divisor, rest)
}

macro_rules! integer_lanes {
    ($($type:ty),*) => {$(
        impl Lane for Wrapping<$type> {
            const IS_FLOAT: bool = false;
        }

        impl Bits for Wrapping<$type> {
            inlined! {
                fn bitwise_and(self, other: Self) -> Self { self & other }
                fn bitwise_or(self, other: Self) -> Self { self | other }
                fn bitwise_xor(self, other: Self) -> Self { self ^ other }
                fn shift_left(self, count: Self) -> Self {
                    (self << count.0 as usize).only_if((count.0 as u64) < <$type>::BITS.into())
                }
                fn shift_right(self, count: Self) -> Self {
                    let sign = -Self::flag(self < Self(0));
                    Self::select((count.0 as u64) < <$type>::BITS.into(), self >> count.0 as usize, sign)
                }
            }
        }

        // Ops refuse a divisor of 0 before any kernel runs.
        impl Number for Wrapping<$type> {
            comparisons!();
            inlined! {
                fn of(constant: f64) -> Self { Self(constant as $type) }
                fn is_infinite(self) -> bool { false }
                fn mul_add(self, factor: Self, term: Self) -> Self { self * factor + term }
                fn abs(self) -> Self { if self < Self(0) { -self } else { self } }
                fn floor(self) -> Self { self }
                fn ceil(self) -> Self { self }
                fn round(self) -> Self { self }
                fn trunc(self) -> Self { self }
                fn div_trunc(self, divisor: Self) -> Self { self / divisor }
                fn div_floor(self, divisor: Self) -> Self {
                    let rest = self % divisor;
                    self / divisor - Self::flag(rest != Self(0) && (rest < Self(0)) != (divisor < Self(0)))
                }
                fn remainder(self, divisor: Self) -> Self { self - Number::div_floor(self, divisor) * divisor }
            }

            fn pow(self, exponent: Self) -> Self {
                // A negative power is a fraction, cut to 0, unless the base is 1 or -1, which are their own inverses.
                if exponent < Self(0) && Number::abs(self) != Self(1) {
                    return Self(0);
                }
                let (mut power, mut square, mut bits) = (Self(1), self, exponent.0 as u64);
                while bits != 0 {
                    power *= Self::select(bits & 1 == 1, square, Self(1));
                    square *= square;
                    bits >>= 1;
                }
                power
            }
        }
    )*};
}
integer_lanes!(i64, i32, u8);
