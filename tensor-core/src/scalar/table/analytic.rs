//! The table's roots, exponentials and logarithms, and the functions that level off.

use super::activation::logistic;
use crate::scalar::Real;

/// `x - other`, which is 0 for equal infinities.
pub(crate) fn lead<V: Real>(x: V, other: V) -> V {
    (x - other).only_if(!(x.equals(other) & x.is_infinite()))
}

/// `exp(x) / (exp(x) + exp(other))`.
pub(crate) fn share<V: Real>(x: V, other: V) -> V {
    logistic(lead(x, other))
}

macro_rules! entries {
    ($callback:ident $($first:tt)*) => {
        $callback! {
            $($first)*
            /// The square root of each element.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![4.0, 9.0].sqrt(), tensor![2.0, 3.0]);
            /// ```
            Sqrt: FloatOrComplex -> Same, [sqrt, sqrt_] (x) {
                #[hot] x.sqrt();
                x: |g, out| g / (out + out);
            }

            /// One over the square root of each element.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![4.0, 16.0].rsqrt(), tensor![0.5, 0.25]);
            /// ```
            Rsqrt: FloatOrComplex -> Same, [rsqrt, rsqrt_] (x) {
                V::of(1.0) / x.sqrt();
                x: |g, out| V::of(-0.5) * g * (out * out * out);
            }

            /// e to the power of each element.
            ///
            /// It is within 2 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 2.0].exp(), tensor![1.0, 7.3891], epsilon = 1e-4);
            /// ```
            Exp: FloatOrComplex -> Same, [exp, exp_] (x) {
                #[hot] x.quick_exp() => x.exp();
                x: |g, out| g * out;
            }

            /// `exp(x) - 1`, precise even where `x` is tiny.
            ///
            /// It is within 2 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![0.0, 1e-20].expm1(), tensor![0.0, 1e-20]);
            /// ```
            Expm1: FloatOrComplex -> Same, [expm1, expm1_] (x) {
                #[hot] x.expm1();
                x: |g, out| g * (out + V::of(1.0));
            }

            /// The natural logarithm of each element.
            ///
            /// It is within 2 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![1.0, 3.0].log(), tensor![0.0, 1.0986], epsilon = 1e-4);
            /// ```
            Log: FloatOrComplex -> Same, [log, log_] (x) {
                #[hot] x.quick_log() => x.log();
                x: |g, x| g / x;
            }

            /// `log(1 + x)`, precise even where `x` is tiny.
            ///
            /// It is within 2 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![0.0, 1e-20].log1p(), tensor![0.0, 1e-20]);
            /// ```
            Log1p: FloatOrComplex -> Same, [log1p, log1p_] (x) {
                #[hot] x.log1p();
                x: |g, x| g / (x + V::of(1.0));
            }

            /// The logarithm of each element to base 2.
            ///
            /// It is within 2 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![0.5, 8.0].log2(), tensor![-1.0, 3.0]);
            /// ```
            Log2: FloatOrComplex -> Same, [log2, log2_] (x) {
                #[hot] x.log2();
                x: |g, x| g / (x * V::of(std::f64::consts::LN_2));
            }

            /// The logarithm of each element to base 10.
            ///
            /// It is within 3 ULPs of the true value, and exact at the powers of 10.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![0.01, 1000.0].log10(), tensor![-2.0, 3.0]);
            /// ```
            Log10: FloatOrComplex -> Same, [log10, log10_] (x) {
                {
                    // `log10(e)` is split in two, so that its own rounding adds no error.
                    let log = x.log();
                    let estimate = log.mul_add(V::of(0.43359375), log * V::of(7.007319032518277e-4));
                    // Within one ULP of an integer, the result is that integer.
                    let integer = estimate.round();
                    V::select((estimate - integer).mul_add(V::of(0.4), integer).equals(integer), integer, estimate)
                };
                x: |g, x| g * V::of(std::f64::consts::LOG10_E) / x;
            }

            /// The logistic function, `1 / (1 + exp(-x))`.
            ///
            /// It is within 3 ULPs of the true value in `f32`, and 4 in `f64`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 1.0].sigmoid(), tensor![0.5, 0.7311], epsilon = 1e-4);
            /// ```
            Sigmoid: FloatOrComplex -> Same, [sigmoid, sigmoid_] (x) {
                #[hot] $crate::scalar::table::activation::logistic(x);
                x: #[hot] |g, out| g * (V::of(1.0) - out) * out;
            }

            /// The error function of each element.
            ///
            /// It is within 2 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 1.0].erf(), tensor![0.0, 0.8427], epsilon = 1e-4);
            /// ```
            Erf: Float -> Same, [erf, erf_] (x) {
                #[hot] x.erf();
                x: |g, x| g * V::of(std::f64::consts::FRAC_2_SQRT_PI) * (-(x * x)).exp();
            }

            /// 2 to the power of each element.
            ///
            /// It is within 2 ULPs of the true value, and exact at the integers.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![-1.0, 10.0].exp2(), tensor![0.5, 1024.0]);
            /// ```
            Exp2: FloatOrComplex -> Same, [exp2, exp2_] (x) {
                #[compiled] x.exp2();
                x: |g, out| g * out * V::of(std::f64::consts::LN_2);
            }

            /// `sqrt(self² + other²)`, without overflow or underflow in the squares.
            ///
            /// It is within 2 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![3.0, 1e30].hypot(4), tensor![5.0, 1e30]);
            /// ```
            Hypot: Float -> Same, [hypot, hypot_, hypot_out] (x, other) {
                #[compiled] x.hypot(other);
                x: |g, x, out| g * (x / V::select(out.is_zero(), V::of(1.0), out));
                other: |g, other, out| g * (other / V::select(out.is_zero(), V::of(1.0), out));
            }

            /// `log(exp(self) + exp(other))`, without overflow.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 500.0].logaddexp(0), tensor![0.6931, 500.0], epsilon = 1e-4);
            /// ```
            Logaddexp: Float -> Same, [logaddexp, logaddexp_, logaddexp_out] (x, other) {
                x.maximum(other) + (-$crate::scalar::table::analytic::lead(x, other).abs()).exp().log1p();
                x: |g, x, other| g * $crate::scalar::table::analytic::share(x, other);
                other: |g, x, other| g * $crate::scalar::table::analytic::share(other, x);
            }

            /// `self * log(other)`, which is 0 where `self` is 0, unless `other` is NaN.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 2.0].xlogy(&tensor![0.0, 3.0]), tensor![0.0, 2.1972], epsilon = 1e-4);
            /// ```
            Xlogy: Float -> Same, [xlogy, xlogy_, xlogy_out] (x, other) {
                (x * other.log()).only_if(!x.is_zero() | other.is_nan());
                x: |g, x, other| g.mul_or_zero(V::select(x.is_zero() & other.at_most(V::of(0.0)), V::of(1.0), other).log());
                other: |g, x, other| g * x / V::select(x.is_zero() & other.is_zero(), V::of(1.0), other);
            }
        }
    };
}
pub(crate) use entries;
