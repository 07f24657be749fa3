//! The table's circular and hyperbolic functions, and their inverses.

use crate::scalar::Real;

/// From here on `sqrt(x² + 1)` is `|x|` in every dtype, and up to here `x²` is far from overflow in all of them.
pub(crate) const SQUARE_HIDES_ONE: f64 = (1 << 28) as f64;
/// From here on `exp(-x)` is nothing beside `exp(x)` in every dtype, and up to here `exp(2x)` overflows in none.
const EXP_HIDES_INVERSE: f64 = 40.0;

/// `sqrt(1 - x²)`, which keeps its digits near ±1 because the square is not rounded first.
#[inline(always)]
pub(crate) fn other_leg<V: Real>(x: V) -> V {
    (-x).mul_add(x, V::of(1.0)).sqrt()
}

/// `|x|`, with the slope 1 at 0, so that a smooth function of it keeps its derivatives there.
#[inline(always)]
fn size<V: Real>(x: V) -> V {
    V::select(x.less(V::of(0.0)), -x, x)
}

/// A large `x` is halved and the power squared, since `exp(x)` overflows before its half does.
#[inline(always)]
pub(crate) fn cosh<V: Real>(x: V) -> V {
    let is_large = V::of(EXP_HIDES_INVERSE).less(size(x));
    let power = size(x).halved_if(is_large).exp();
    let half = V::of(0.5) * power;
    V::select(is_large, half * power, half + V::of(0.5) / power)
}

/// As [`cosh`], by way of `expm1`, so that a tiny `x` keeps its digits.
#[inline(always)]
pub(crate) fn sinh<V: Real>(x: V) -> V {
    let is_large = V::of(EXP_HIDES_INVERSE).less(size(x));
    let excess = size(x).halved_if(is_large).expm1();
    let (power, half) = (excess + V::of(1.0), V::of(0.5));
    let result = V::select(is_large, half * power * power, half * (excess + excess / power));
    V::select(x.less(V::of(0.0)), -result, result)
}

macro_rules! entries {
    ($callback:ident $($first:tt)*) => {
        $callback! {
            $($first)*
            /// The sine of each element, in radians.
            ///
            /// It is within 2 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 1.0].sin(), tensor![0.0, 0.8415], epsilon = 1e-4);
            /// ```
            Sin: FloatOrComplex -> Same, [sin, sin_] (x) {
                #[hot] x.quick_sin() => x.sin();
                x: |g, x| g * x.cos();
            }

            /// The cosine of each element, in radians.
            ///
            /// It is within 2 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 1.0].cos(), tensor![1.0, 0.5403], epsilon = 1e-4);
            /// ```
            Cos: FloatOrComplex -> Same, [cos, cos_] (x) {
                #[hot] x.quick_cos() => x.cos();
                x: |g, x| -g * x.sin();
            }

            /// The tangent of each element, in radians.
            ///
            /// It is within 4 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 1.0].tan(), tensor![0.0, 1.5574], epsilon = 1e-4);
            /// ```
            Tan: FloatOrComplex -> Same, [tan, tan_] (x) {
                #[hot] x.quick_tan() => x.tan();
                x: |g, out| g * (V::of(1.0) + out * out);
            }

            /// The angle in `-π/2..=π/2` whose sine is each element, or NaN if there is none.
            ///
            /// It is within 3 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![-1.0, 0.5].asin(), tensor![-1.5708, 0.5236], epsilon = 1e-4);
            /// ```
            Asin: FloatOrComplex -> Same, [asin, asin_] (x) {
                x.atan2($crate::scalar::table::trigonometry::other_leg(x));
                x: |g, x| g / $crate::scalar::table::trigonometry::other_leg(x);
            }

            /// The angle in `0..=π` whose cosine is each element, or NaN if there is none.
            ///
            /// It is within 3 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.5, 1.0].acos(), tensor![1.0472, 0.0], epsilon = 1e-4);
            /// ```
            Acos: FloatOrComplex -> Same, [acos, acos_] (x) {
                $crate::scalar::table::trigonometry::other_leg(x).atan2(x);
                x: |g, x| -g / $crate::scalar::table::trigonometry::other_leg(x);
            }

            /// The angle in `-π/2..=π/2` whose tangent is each element.
            ///
            /// It is within 2 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 2.0].atan(), tensor![0.0, 1.1071], epsilon = 1e-4);
            /// ```
            Atan: FloatOrComplex -> Same, [atan, atan_] (x) {
                x.atan2(V::of(1.0));
                x: |g, x| g / x.mul_add(x, V::of(1.0));
            }

            /// The angle of the point `(other, self)`, in `-π..=π`.
            ///
            /// It is within 2 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 2.0].atan2(&tensor![1.0, 1.0]), tensor![0.0, 1.1071], epsilon = 1e-4);
            /// ```
            Atan2: Float -> Same, [atan2, atan2_, atan2_out] (y, other) {
                #[hot] y.atan2(other);
                y: |g, y, other| g * other * (y * y + other * other).reciprocal_or_zero();
                other: |g, y, other| -g * y * (y * y + other * other).reciprocal_or_zero();
            }

            /// The hyperbolic sine of each element.
            ///
            /// It is within 4 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, -1.0].sinh(), tensor![0.0, -1.1752], epsilon = 1e-4);
            /// ```
            Sinh: FloatOrComplex -> Same, [sinh, sinh_] (x) {
                $crate::scalar::table::trigonometry::sinh(x);
                x: |g, x| g * $crate::scalar::table::trigonometry::cosh(x);
            }

            /// The hyperbolic cosine of each element.
            ///
            /// It is within 4 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, -1.0].cosh(), tensor![1.0, 1.5431], epsilon = 1e-4);
            /// ```
            Cosh: FloatOrComplex -> Same, [cosh, cosh_] (x) {
                $crate::scalar::table::trigonometry::cosh(x);
                x: |g, x| g * $crate::scalar::table::trigonometry::sinh(x);
            }

            /// The hyperbolic tangent of each element.
            ///
            /// It is within 2 ULPs of the true value in `f32`, and 4 in `f64`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 1.0].tanh(), tensor![0.0, 0.7616], epsilon = 1e-4);
            /// ```
            Tanh: FloatOrComplex -> Same, [tanh, tanh_] (x) {
                #[hot] x.tanh();
                x: #[hot] |g, out| g * (-out).mul_add(out, V::of(1.0));
            }

            /// The inverse hyperbolic sine of each element.
            ///
            /// It is within 3 ULPs of the true value in `f32`, and 4 in `f64`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![-1.0, 1e30].asinh(), tensor![-0.8814, 69.7707], epsilon = 1e-4);
            /// ```
            Asinh: FloatOrComplex -> Same, [asinh, asinh_] (x) {
                {
                    // `log(a + sqrt(a² + 1))`, as a `log1p` so that a tiny `a` keeps its digits. For a huge `a`, whose
                    // square or double may overflow, it is `log(a) + log(2)`.
                    let (a, one) = (x.abs(), V::of(1.0));
                    let is_huge = V::of($crate::scalar::table::trigonometry::SQUARE_HIDES_ONE).less(a);
                    let above_one = V::select(is_huge, a - one, a.mul_add(a / (one + a.mul_add(a, one).sqrt()), a));
                    let size = above_one.log1p() + V::of(std::f64::consts::LN_2).only_if(is_huge);
                    V::select(x.less(V::of(0.0)), -size, V::select(x.is_zero(), x, size))
                };
                x: |g, x| {
                    let is_huge = V::of($crate::scalar::table::trigonometry::SQUARE_HIDES_ONE).less(x.abs());
                    let modest = x.only_if(!is_huge);
                    g / V::select(is_huge, x.abs(), modest.mul_add(modest, V::of(1.0)).sqrt())
                };
            }

            /// The inverse hyperbolic cosine of each element, or NaN below 1.
            ///
            /// It is within 3 ULPs of the true value in `f32`, and 4 in `f64`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![1.0, 2.0].acosh(), tensor![0.0, 1.3170], epsilon = 1e-4);
            /// ```
            Acosh: FloatOrComplex -> Same, [acosh, acosh_] (x) {
                {
                    // `log(x + sqrt(x² - 1))`, by the same steps as `asinh`.
                    let (excess, is_huge) = (x - V::of(1.0), V::of($crate::scalar::table::trigonometry::SQUARE_HIDES_ONE).less(x));
                    let above_one = excess + x.mul_add(x, V::of(-1.0)).sqrt().only_if(!is_huge);
                    let size = above_one.log1p() + V::of(std::f64::consts::LN_2).only_if(is_huge);
                    V::select(x.less(V::of(1.0)), V::of(f64::NAN), size)
                };
                x: |g, x| {
                    let is_huge = V::of($crate::scalar::table::trigonometry::SQUARE_HIDES_ONE).less(x);
                    let modest = V::select(is_huge, V::of(2.0), x);
                    g / V::select(is_huge, x, modest.mul_add(modest, V::of(-1.0)).sqrt())
                };
            }

            /// The inverse hyperbolic tangent of each element, which is infinite at ±1 and NaN beyond.
            ///
            /// It is within 3 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, -0.5].atanh(), tensor![0.0, -0.5493], epsilon = 1e-4);
            /// ```
            Atanh: FloatOrComplex -> Same, [atanh, atanh_] (x) {
                (V::of(0.5) * ((x.abs() + x.abs()) / (V::of(1.0) - x.abs())).log1p()).copysign(x);
                x: |g, x| g / (-x).mul_add(x, V::of(1.0));
            }
        }
    };
}
pub(crate) use entries;
