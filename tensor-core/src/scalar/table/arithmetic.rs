//! The table's arithmetic. Integers wrap on overflow, as in PyTorch.

macro_rules! entries {
    ($callback:ident $($first:tt)*) => {
        $callback! {
            $($first)*
            /// Adds a tensor or a number, with broadcasting. The same as `+`.
            ///
            /// With `std::ops::Add` imported, `x.add(&y)` finds that trait first and moves `x`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![[1, 2], [3, 4]].add(&tensor![10, 20]), tensor![[11, 22], [13, 24]]);
            /// ```
            Add: Element -> Same, [add, add_, add_out] (x, other) {
                #[hot] x + other;
                x: pass;
                other: pass;
            }

            /// Subtracts a tensor or a number, with broadcasting. The same as `-`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![5, 7].sub(2), tensor![3, 5]);
            /// ```
            Sub: NumericOrComplex -> Same, [sub, sub_, sub_out] (x, other) {
                #[hot] x - other;
                x: pass;
                other: #[hot] |g| -g;
            }

            /// Multiplies by a tensor or a number, with broadcasting. The same as `*`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![2, 3].mul(&tensor![4, 5]), tensor![8, 15]);
            /// ```
            Mul: Element -> Same, [mul, mul_, mul_out] (x, other) {
                #[hot] x * other;
                x: #[hot] |g, other| g * other;
                other: #[hot] |g, x| g * x;
            }

            /// Divides by a tensor or a number, with broadcasting. The same as `/`.
            ///
            /// Integers have [`div_floor`](Self::div_floor) and [`div_trunc`](Self::div_trunc).
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1.0, 3.0].div(2.0), tensor![0.5, 1.5]);
            /// ```
            Div: FloatOrComplex -> Same, [div, div_, div_out] (x, other) {
                #[hot] x / other;
                x: |g, other| g / other;
                other: |g, x, other| -g * (x / other / other);
                #[refine(true_division)]
            }

            /// `self + alpha * other` in one pass: PyTorch's `add` with `alpha`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1, 2].add_scaled(&tensor![1, 3], 10), tensor![11, 32]);
            /// ```
            AddScaled: Element -> Same, [add_scaled, add_scaled_] (x, other, alpha) {
                #[compiled] other.mul_add(alpha, x);
                x: pass;
                other: |g, alpha| g * alpha;
                alpha: |g, other| g * other;
            }

            /// `self - alpha * other` in one pass: PyTorch's `sub` with `alpha`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1.0, 2.0].sub_scaled(&tensor![1.0, 3.0], 0.5), tensor![0.5, 0.5]);
            /// ```
            SubScaled: NumericOrComplex -> Same, [sub_scaled, sub_scaled_] (x, other, alpha) {
                #[hot] other.mul_add(-alpha, x);
                x: pass;
                other: |g, alpha| -g * alpha;
                alpha: |g, other| -g * other;
            }

            /// Divides and rounds down, as Python's `//` does. An integer divisor of 0 is an error.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![7, -7].div_floor(2), tensor![3, -4]);
            /// ```
            DivFloor: Numeric -> Same, [div_floor, div_floor_, div_floor_out] (x, other) {
                #[compiled] x.div_floor(other);
                x: |g| g.zero();
                other: |g| g.zero();
                #[refine(nonzero_divisor)]
            }

            /// Divides and rounds towards zero, as Rust's `/` on integers does. An integer divisor of 0 is an error.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![7, -7].div_trunc(2), tensor![3, -3]);
            /// ```
            DivTrunc: Numeric -> Same, [div_trunc, div_trunc_, div_trunc_out] (x, other) {
                #[compiled] x.div_trunc(other);
                x: |g| g.zero();
                other: |g| g.zero();
                #[refine(nonzero_divisor)]
            }

            /// What [`div_floor`](Self::div_floor) leaves over. It has the sign of the divisor. The same as `%`, which
            /// on tensors is Python's, and not that of Rust's numbers.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![7, -7].remainder(3), tensor![1, 2]);
            /// ```
            Remainder: Numeric -> Same, [remainder, remainder_, remainder_out] (x, other) {
                #[hot] x.quick_remainder(other) => x.remainder(other);
                x: pass;
                other: |g, x, other| -g * x.div_floor(other);
                #[refine(nonzero_divisor)]
            }

            /// Raises to a power. Integers cannot be raised to a negative number.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![2.0, 3.0].pow(2.0), tensor![4.0, 9.0]);
            /// ```
            Pow: NumericOrComplex -> Same, [pow, pow_, pow_out] (x, exponent) {
                #[hot] x.pow(exponent);
                x: |g, x, exponent| {
                    // The inner mask keeps the factor finite at 0⁰, for the derivative by `g`.
                    let lowered = (exponent - V::of(1.0)).only_if(!exponent.is_zero());
                    (g * (exponent * x.pow(lowered))).only_if(!exponent.is_zero())
                };
                exponent: |g, x, exponent, out| {
                    g * (out * x.log()).only_if(!(x.is_zero() & V::of(0.0).at_most(exponent)))
                };
                #[refine(constant_power)]
            }

            /// The larger of each pair. NaN wins, and a tie splits the gradient evenly.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1, 5].maximum(&tensor![3, 2]), tensor![3, 5]);
            /// ```
            Maximum: Ordered -> Same, [maximum, maximum_, maximum_out] (x, other) {
                #[hot] x.maximum(other);
                x: |g, x, other| g.halved_if(x.equals(other)).only_if(!x.less(other));
                other: |g, x, other| g.halved_if(x.equals(other)).only_if(!other.less(x));
                #[refine(lower_bound)]
            }

            /// The smaller of each pair. NaN wins, and a tie splits the gradient evenly.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1, 5].minimum(&tensor![3, 2]), tensor![1, 2]);
            /// ```
            Minimum: Ordered -> Same, [minimum, minimum_, minimum_out] (x, other) {
                #[compiled] x.minimum(other);
                x: |g, x, other| g.halved_if(x.equals(other)).only_if(!other.less(x));
                other: |g, x, other| g.halved_if(x.equals(other)).only_if(!x.less(other));
                #[refine(upper_bound)]
            }

            /// Limits each element to `min..=max`. Where `min` is above `max`, the result is `max`.
            ///
            /// A finite bound outside the dtype's range is an error, except for an integer that limits nothing.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![-5, 2, 9].clamp(0, 4), tensor![0, 2, 4]);
            /// ```
            Clamp: Numeric -> Same, [clamp, clamp_] (x, min, max) {
                x.maximum(min).minimum(max);
                x: |g, x, min, max| g.halved_if(x.equals(min) ^ x.equals(max)).only_if(min.at_most(x) & x.at_most(max));
                min: |g, x, min, max| {
                    g.halved_if(x.equals(min)).only_if(x.at_most(min) & min.at_most(max) & x.less(max))
                };
                max: |g, x, min, max| {
                    g.halved_if(x.equals(max) & min.less(max)).only_if(max.less(min) | (max.at_most(x) & min.less(x)))
                };
                #[refine(constant_bounds)]
            }

            /// Raises each element to at least `min`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![-5, 2].clamp_min(0), tensor![0, 2]);
            /// ```
            ClampMin: Numeric -> Same, [clamp_min, clamp_min_] (x, min) {
                x.maximum(min);
                x: |g, x, min| g.halved_if(x.equals(min)).only_if(min.at_most(x));
                min: |g, x, min| g.halved_if(x.equals(min)).only_if(x.at_most(min));
                #[refine(constant_min)]
            }

            /// Lowers each element to at most `max`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![-5, 2].clamp_max(0), tensor![-5, 0]);
            /// ```
            ClampMax: Numeric -> Same, [clamp_max, clamp_max_] (x, max) {
                x.minimum(max);
                x: |g, x, max| g.halved_if(x.equals(max)).only_if(x.at_most(max));
                max: |g, x, max| g.halved_if(x.equals(max)).only_if(max.at_most(x));
                #[refine(constant_max)]
            }

            /// Goes the fraction `weight` of the way from `self` to `end`, and is exact at both ends.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![0.0, 2.0].lerp(&tensor![4.0, 4.0], 0.25), tensor![1.0, 2.5]);
            /// ```
            Lerp: FloatOrComplex -> Same, [lerp, lerp_] (x, end, weight) {
                #[hot] x.interpolate(end, weight);
                x: |g, weight| g * (V::of(1.0) - weight);
                end: |g, weight| g * weight;
                weight: |g, x, end| g * (end - x);
            }

            /// Negates each element. The same as unary `-`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1, -2].neg(), tensor![-1, 2]);
            /// ```
            Neg: NumericOrComplex -> Same, [neg, neg_] (x) {
                #[compiled] -x;
                x: |g| -g;
            }

            /// The absolute value of each element. That of a complex number is real, and overflows only if it must.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1, -2].abs(), tensor![1, 2]);
            /// ```
            Abs: NumericOrComplex -> Real, [abs, abs_] (x) {
                #[compiled] x.abs();
                x: |g, x| g * x.sign();
            }

            /// The sign of each element: -1, 0 or 1. The sign of NaN is 0. Complex numbers have [`sgn`](Self::sgn).
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![-0.5, 0.0, 3.0].sign(), tensor![-1.0, 0.0, 1.0]);
            /// ```
            Sign: Ordered -> Same, [sign, sign_] (x) {
                x.sign();
                x: |g| g.zero();
            }

            /// The square of each element.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![2, -3].square(), tensor![4, 9]);
            /// ```
            Square: NumericOrComplex -> Same, [square, square_] (x) {
                #[hot] x * x;
                x: #[hot] |g, x| g * (x + x);
            }

            /// One over each element.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![2.0, -4.0].reciprocal(), tensor![0.5, -0.25]);
            /// ```
            Reciprocal: FloatOrComplex -> Same, [reciprocal, reciprocal_] (x) {
                V::of(1.0) / x;
                x: |g, out| -g * (out * out);
            }
        }
    };
}
pub(crate) use entries;
