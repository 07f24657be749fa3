//! The steps that are the same in both precisions: reducing an argument, and each function's special cases.

/// Defines the functions for `$float`, whose bits are a `$bits` or a `$signed`. The module supplies the polynomials.
macro_rules! shared_functions {
    ($float:ident, $bits:ty, $signed:ty) => {
        use std::$float::consts::{FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E, PI};

        const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
        /// Adding this pushes the fraction out, and leaves the nearest integer in the low bits.
        const ROUNDER: $float = ((3 as $bits) << (FRACTION_BITS - 1)) as $float;

        /// What is added to an exponent to store it.
        pub(super) const BIAS: $float = ($float::MAX_EXP - 1) as $float;

        /// The integer nearest to `x * factor`, and a word whose low bits are that integer plus `bias`.
        #[inline(always)]
        pub(super) fn nearest(x: $float, factor: $float, bias: $float) -> ($float, $bits) {
            let shifted = x.mul_add(factor, ROUNDER + bias);
            (shifted - (ROUNDER + bias), shifted.to_bits())
        }

        /// The low bits of `exponent` include the [`BIAS`].
        #[inline(always)]
        pub(super) fn power_of_two(exponent: $bits) -> $float {
            $float::from_bits(exponent << FRACTION_BITS)
        }

        /// `x * 2^exponent`, in two steps, since one power of two cannot reach the subnormals or the largest values.
        /// So `exponent` includes the bias twice.
        #[inline(always)]
        fn scaled(x: $float, exponent: $bits) -> $float {
            let half = exponent >> 1;
            x * power_of_two(half) * power_of_two(exponent - half)
        }

        /// Splits `x` into `r + exponent * ln(2)`, where `|r| <= ln(2) / 2`, and adds `bias` to the exponent.
        #[inline(always)]
        fn split_for_exp(x: $float, bias: $float) -> ($float, $bits) {
            let (whole, exponent) = nearest(x, LOG2_E, bias);
            (whole.mul_add(-LN_2_REST, whole.mul_add(-LN_2, x)), exponent)
        }

        #[inline(always)]
        pub(in crate::scalar) fn exp(x: $float) -> $float {
            // NaN passes through.
            let (r, exponent) = split_for_exp(x.clamp(EXP_VANISHES, EXP_OVERFLOWS), 2.0 * BIAS);
            scaled(exp_near_zero(r), exponent)
        }

        #[inline(always)]
        pub(in crate::scalar) fn exp2(x: $float) -> $float {
            let x = x.clamp(EXP_VANISHES * LOG2_E, EXP_OVERFLOWS * LOG2_E);
            let (whole, exponent) = nearest(x, 1.0, 2.0 * BIAS);
            scaled(exp_near_zero((x - whole) * LN_2), exponent)
        }

        /// Handles the arguments for which a single power of two can scale the result.
        #[inline(always)]
        pub(in crate::scalar) fn quick_exp(x: $float) -> $float {
            let (r, exponent) = split_for_exp(x, BIAS);
            exp_near_zero(r) * if x.abs() < (BIAS - 1.0) * LN_2 { power_of_two(exponent) } else { $float::NAN }
        }

        #[inline(always)]
        pub(in crate::scalar) fn expm1(x: $float) -> $float {
            // Half of the result first, since the largest power of two is one too small.
            let (r, exponent) = split_for_exp(x.clamp(-40.0, EXP_OVERFLOWS), BIAS - 1.0);
            let scale = power_of_two(exponent);
            let half = (expm1_tail(r) * r).mul_add(r, r).mul_add(scale, scale - 0.5);
            if x.abs() < $float::EPSILON / 4.0 { x } else { half + half }
        }

        /// Splits a positive `x` into `2^exponent * (1 + f)`, where `1 + f` is in `least..2 * least`.
        #[inline(always)]
        pub(super) fn split_for_log(x: $float, least: $float) -> ($float, $float) {
            let is_subnormal = x < $float::MIN_POSITIVE;
            let (exponent, f) = split_normal(if is_subnormal { x / $float::EPSILON } else { x }, least);
            (if is_subnormal { exponent - FRACTION_BITS as $float } else { exponent }, f)
        }

        /// As [`split_for_log`], for an `x` that is not subnormal.
        #[inline(always)]
        fn split_normal(x: $float, least: $float) -> ($float, $float) {
            let exponent = x.to_bits().wrapping_sub(least.to_bits()) as $signed >> FRACTION_BITS;
            let f = $float::from_bits(x.to_bits().wrapping_sub((exponent << FRACTION_BITS) as $bits)) - 1.0;
            (exponent as i32 as $float, f)
        }

        /// The exponent of a positive `x`, and the logarithm of the rest.
        #[inline(always)]
        fn log_parts(x: $float) -> ($float, $float) {
            let (exponent, f) = split_for_log(x, LEAST_FOR_LOG);
            (exponent, log1p_near_zero(f))
        }

        /// `finite` if `x` is positive and finite, and otherwise the logarithm of `x` to any base.
        #[inline(always)]
        pub(super) fn with_log_edges(x: $float, finite: $float) -> $float {
            let edge = if x == 0.0 { $float::NEG_INFINITY } else { $float::NAN };
            let positive = if x < $float::INFINITY { finite } else { x };
            if x > 0.0 { positive } else { edge }
        }

        #[inline(always)]
        pub(in crate::scalar) fn log(x: $float) -> $float {
            let (exponent, rest) = log_parts(x);
            with_log_edges(x, exponent.mul_add(LN_2, rest))
        }

        /// Handles positive normal numbers.
        #[inline(always)]
        pub(in crate::scalar) fn quick_log(x: $float) -> $float {
            const NORMAL: std::ops::Range<$bits> = $float::MIN_POSITIVE.to_bits()..$float::INFINITY.to_bits();
            let (exponent, f) = split_normal(x, LEAST_FOR_LOG);
            let is_normal = x.to_bits().wrapping_sub(NORMAL.start) < NORMAL.end - NORMAL.start;
            (if is_normal { exponent } else { $float::NAN }).mul_add(LN_2, log1p_near_zero(f))
        }

        #[inline(always)]
        pub(in crate::scalar) fn log2(x: $float) -> $float {
            let (exponent, rest) = log_parts(x);
            with_log_edges(x, rest.mul_add(LOG2_E, exponent))
        }

        #[inline(always)]
        pub(in crate::scalar) fn log1p(x: $float) -> $float {
            let sum = 1.0 + x;
            let (exponent, rest) = log_parts(sum);
            // What rounding the sum lost, times the slope there.
            let finite = exponent.mul_add(LN_2, rest + (x - (sum - 1.0)) / sum);
            if x == 0.0 { x } else { with_log_edges(sum, finite) }
        }

        /// `x^y`, given `|x|^y`.
        #[inline(always)]
        fn with_pow_edges(x: $float, y: $float, size: $float) -> $float {
            let (is_whole, is_even) = (y.trunc() == y, (y * 0.5).trunc() == y * 0.5);
            let size = if (y == 0.0) | (x == 1.0) | ((x == -1.0) & is_whole) { 1.0 } else { size };
            let signed = if is_whole & !is_even { size.copysign(x) } else { size };
            if (x < 0.0) & (x > $float::NEG_INFINITY) & !is_whole { $float::NAN } else { signed }
        }

        /// The sine and cosine of what is left of `x` after the nearest number of quarter turns, and that number.
        #[inline(always)]
        fn quarter_turns(x: $float) -> ($float, $float, $bits) {
            let (whole, turns) = nearest(x, FRAC_2_PI, 0.0);
            let r = whole.mul_add(-FRAC_PI_2, x);
            let r = whole.mul_add(-FRAC_PI_2_REST[1], whole.mul_add(-FRAC_PI_2_REST[0], r));
            let r = if x.abs() < LARGEST_QUICK_ANGLE { r } else { $float::NAN };
            let z = r * r;
            let sine = if x == 0.0 { x } else { (sine_tail(z) * z).mul_add(r, r) };
            (sine, cosine_tail(z).mul_add(z, -0.5).mul_add(z, 1.0), turns)
        }

        #[inline(always)]
        fn sine_after(sine: $float, cosine: $float, turns: $bits) -> $float {
            let value = if turns & 1 == 0 { sine } else { cosine };
            if turns & 2 == 0 { value } else { -value }
        }

        #[inline(always)]
        pub(in crate::scalar) fn quick_sin(x: $float) -> $float {
            let (sine, cosine, turns) = quarter_turns(x);
            sine_after(sine, cosine, turns)
        }

        #[inline(always)]
        pub(in crate::scalar) fn quick_cos(x: $float) -> $float {
            let (sine, cosine, turns) = quarter_turns(x);
            sine_after(sine, cosine, turns.wrapping_add(1))
        }

        #[inline(always)]
        pub(in crate::scalar) fn quick_tan(x: $float) -> $float {
            let (sine, cosine, turns) = quarter_turns(x);
            let (above, below) = if turns & 1 == 0 { (sine, cosine) } else { (-cosine, sine) };
            above / below
        }

        #[inline(always)]
        pub(in crate::scalar) fn atan2(y: $float, x: $float) -> $float {
            let is_steep = y.abs() > x.abs();
            let (small, large) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
            // Two zeros count as level, and two infinities as a diagonal.
            let slope = if small == large { if large == 0.0 { 0.0 } else { 1.0 } } else { small / large };
            let z = slope * slope;
            let angle = (arctangent_tail(z) * z).mul_add(slope, slope);
            let angle = if is_steep { FRAC_PI_2 - angle } else { angle };
            (if x.is_sign_negative() { PI - angle } else { angle }).copysign(y)
        }

        /// `x % divisor`, which is exact.
        #[inline(always)]
        pub(in crate::scalar) fn quick_rem(x: $float, divisor: $float) -> $float {
            let (size, step) = (x.abs(), divisor.abs());
            let rest = (size / step).trunc().mul_add(-step, size);
            // The quotient may have been rounded, if it is large or just short of a whole number.
            if (rest >= 0.0) & (rest < step) { rest.copysign(x) } else { $float::NAN }
        }
    };
}
pub(super) use shared_functions;
