//! The table's special functions.

macro_rules! entries {
    ($callback:ident $($first:tt)*) => {
        $callback! {
            $($first)*
            /// `1 - erf(x)`, precise even where that is tiny.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 1.0].erfc(), tensor![1.0, 0.1573], epsilon = 1e-4);
            /// ```
            Erfc: Float -> Same, [erfc, erfc_] (x) {
                #[compiled] x.erfc();
                x: |g, x| g * V::of(-std::f64::consts::FRAC_2_SQRT_PI) * (-(x * x)).exp();
            }

            /// The inverse of [`erf`](Self::erf), which is infinite at ±1 and NaN beyond.
            ///
            /// It is within 4 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 0.5].erfinv(), tensor![0.0, 0.4769], epsilon = 1e-4);
            /// ```
            Erfinv: Float -> Same, [erfinv, erfinv_] (x) {
                $crate::scalar::special_functions::erfinv(x);
                x: |g, out| g * V::of(1.0 / std::f64::consts::FRAC_2_SQRT_PI) * (out * out).exp();
            }

            /// The logarithm of the gamma function's magnitude, which is infinite at 0 and at the negative integers.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![1.0, 5.0].lgamma().exp(), tensor![1.0, 24.0], epsilon = 1e-4);
            /// ```
            Lgamma: Float -> Same, [lgamma, lgamma_] (x) {
                #[compiled] x.lgamma();
                x: |g, x| g * $crate::scalar::special_functions::digamma(x);
            }

            /// The derivative of [`lgamma`](Self::lgamma). It is -∞ at 0, ∞ at -0, and NaN at the negative integers.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![1.0, 2.0].digamma(), tensor![-0.5772, 0.4228], epsilon = 1e-4);
            /// ```
            Digamma: Float -> Same, [digamma, digamma_] (x) {
                $crate::scalar::special_functions::digamma(x);
                x: |g, x| g * $crate::scalar::special_functions::trigamma(x);
            }

            /// `sin(πx) / (πx)`, which is 1 at 0 and exactly 0 at the other integers.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 0.5, 3.0].sinc(), tensor![1.0, 0.6366, 0.0], epsilon = 1e-4);
            /// ```
            Sinc: Float -> Same, [sinc, sinc_] (x) {
                $crate::scalar::special_functions::sinc(x);
                x: |g, x| g * $crate::scalar::special_functions::sinc_slope(x);
            }

            /// `log(x / (1 - x))`, the inverse of [`sigmoid`](Self::sigmoid). It is infinite at 0 and 1, and NaN beyond.
            ///
            /// It is within 4 ULPs of the true value.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.5, 0.75].logit(), tensor![0.0, 1.0986], epsilon = 1e-4);
            /// ```
            Logit: Float -> Same, [logit, logit_] (x) {
                $crate::scalar::special_functions::logit(x);
                x: |g, x| g / (x * (V::of(1.0) - x));
            }

            /// The [`logit`](Self::logit) of each element, limited to `eps..=1 - eps`: PyTorch's `logit` with `eps`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 1.0].logit_clamped(0.25), tensor![-1.0986, 1.0986], epsilon = 1e-4);
            /// ```
            LogitClamped: Float -> Same, [logit_clamped, logit_clamped_] (x, eps) {
                $crate::scalar::special_functions::logit(V::select(x.less(eps), eps, x.minimum(V::of(1.0) - eps)));
                x: |g, x, eps| {
                    let is_inside = !(x.less(eps) | (V::of(1.0) - eps).less(x));
                    g.only_if(is_inside) / V::select(is_inside, x * (V::of(1.0) - x), V::of(1.0))
                };
                eps: |g, x, eps| {
                    let (is_below, is_above) = (x.less(eps), (V::of(1.0) - eps).less(x));
                    let variance = V::select(is_below | is_above, eps * (V::of(1.0) - eps), V::of(1.0));
                    V::select(is_below, g, (-g).only_if(is_above)) / variance
                };
            }
        }
    };
}
pub(crate) use entries;
