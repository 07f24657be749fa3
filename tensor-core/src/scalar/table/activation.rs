//! The table's activation functions.

use crate::scalar::Real;

/// `1 / (1 + exp(-x))`. It never overflows and has no kink at 0, so its steps can be differentiated everywhere.
#[inline(always)]
pub(crate) fn logistic<V: Real>(x: V) -> V {
    let is_negative = x.less(V::of(0.0));
    let small = V::select(is_negative, x, -x).exp();
    V::select(is_negative, small, V::of(1.0)) / (V::of(1.0) + small)
}

/// The tanh form of gelu is `x * logistic(x * (GELU_LINEAR + GELU_CUBIC * x²))`.
pub(crate) const GELU_LINEAR: f64 = std::f64::consts::SQRT_2 * std::f64::consts::FRAC_2_SQRT_PI;
pub(crate) const GELU_CUBIC: f64 = GELU_LINEAR * 0.044_715;

pub(crate) const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;
pub(crate) const SELU_SCALE: f64 = 1.050_700_987_355_480_5;

/// `tanh(softplus(x))`, and `x` times its derivative, from one exponential.
pub(crate) fn mish_gate<V: Real>(x: V) -> (V, V) {
    // From here on the gate rounds to 1, and up to here the square of the power does not overflow.
    let x = x.minimum(V::of(30.0));
    let power = x.exp();
    let excess = power * (power + V::of(2.0));
    let total = excess + V::of(2.0);
    (excess / total, V::of(4.0) * x * (power / total) * ((power + V::of(1.0)) / total))
}

macro_rules! entries {
    ($callback:ident $($first:tt)*) => {
        $callback! {
            $($first)*
            /// Replaces negative elements with 0. NaN stays NaN.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![-1.0, 2.0].relu(), tensor![0.0, 2.0]);
            /// ```
            Relu: Numeric -> Same, [relu, relu_] (x) {
                #[hot] x.only_if(!x.less(V::of(0.0)));
                x: #[hot] |g, out| g.only_if(!out.at_most(V::of(0.0)));
            }

            /// Multiplies negative elements by `slope`, which in PyTorch is 0.01 unless given.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![-1.0, 2.0].leaky_relu(0.25), tensor![-0.25, 2.0]);
            /// ```
            LeakyRelu: Float -> Same, [leaky_relu, leaky_relu_] (x, slope) {
                #[compiled] V::select(V::of(0.0).less(x), x, x * slope);
                x: #[compiled] |g, x, slope| V::select(V::of(0.0).less(x), g, g * slope);
                slope: |g, x| (g * x).only_if(!V::of(0.0).less(x));
            }

            /// Replaces negative elements with `alpha * (exp(x) - 1)`. In PyTorch `alpha` is 1 unless given.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![-1.0, 2.0].elu(1), tensor![-0.6321, 2.0], epsilon = 1e-4);
            /// ```
            Elu: Float -> Same, [elu, elu_] (x, alpha) {
                V::select(V::of(0.0).less(x), x, alpha * x.expm1());
                x: |g, x, alpha| {
                    let is_straight = V::of(0.0).less(x);
                    V::select(is_straight, g, g * alpha * x.only_if(!is_straight).exp())
                };
                alpha: |g, x| g * x.only_if(!V::of(0.0).less(x)).expm1();
            }

            /// `x * sigmoid(x)`, also known as swish.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 1.0].silu(), tensor![0.0, 0.7311], epsilon = 1e-4);
            /// ```
            Silu: Float -> Same, [silu, silu_] (x) {
                #[hot] x / (V::of(1.0) + (-x).exp());
                x: #[hot] |g, x| {
                    let gate = $crate::scalar::table::activation::logistic(x);
                    g * gate * x.mul_add(V::of(1.0) - gate, V::of(1.0))
                };
            }

            /// `x` times the probability that a standard normal draw is below it.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 1.0].gelu(), tensor![0.0, 0.84134], epsilon = 1e-5);
            /// ```
            Gelu: Float -> Same, [gelu, gelu_] (x) {
                #[hot] x * x.normal_cdf();
                x: #[hot] |g, x| {
                    let peak = V::of(0.5 * std::f64::consts::FRAC_1_SQRT_2 * std::f64::consts::FRAC_2_SQRT_PI);
                    let density = peak * (V::of(-0.5) * x * x).exp();
                    g * x.mul_add(density, x.normal_cdf())
                };
            }

            /// The approximation of [`gelu`](Self::gelu) that GPT-2 uses: PyTorch's `approximate="tanh"`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 1.0].gelu_tanh(), tensor![0.0, 0.84119], epsilon = 1e-5);
            /// ```
            GeluTanh: Float -> Same, [gelu_tanh, gelu_tanh_] (x) {
                #[hot] {
                    use $crate::scalar::table::activation::{GELU_CUBIC, GELU_LINEAR};
                    x / (V::of(1.0) + (-x * (x * x).mul_add(V::of(GELU_CUBIC), V::of(GELU_LINEAR))).exp())
                };
                x: #[hot] |g, x| {
                    use $crate::scalar::table::activation::{GELU_CUBIC, GELU_LINEAR, logistic};
                    let gate = logistic(x * (x * x).mul_add(V::of(GELU_CUBIC), V::of(GELU_LINEAR)));
                    let slope = (x * x).mul_add(V::of(3.0 * GELU_CUBIC), V::of(GELU_LINEAR));
                    g * (x * gate * (V::of(1.0) - gate)).mul_add(slope, gate)
                };
            }

            /// `log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` is above `threshold`. In PyTorch those
            /// two are 1 and 20 unless given.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 99.0].softplus(1, 20), tensor![0.6931, 99.0], epsilon = 1e-4);
            /// ```
            Softplus: Float -> Same, [softplus, softplus_] (x, beta, threshold) {
                V::select(threshold.less(x * beta), x, (x * beta).exp().log1p() / beta);
                x: |g, x, beta, threshold| {
                    V::select(threshold.less(x * beta), g, g * $crate::scalar::table::activation::logistic(x * beta))
                };
                beta: |g, x, beta, threshold| {
                    let is_curved = !threshold.less(x * beta);
                    let scaled = (x * beta).only_if(is_curved);
                    let gate = $crate::scalar::table::activation::logistic(scaled);
                    (g * (scaled * gate - scaled.exp().log1p()) / (beta * beta)).only_if(is_curved)
                };
                threshold: |g| g.zero();
            }

            /// [`elu`](Self::elu) with the `alpha` and the scale that keep a network's activations normalised.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![-1.0, 1.0].selu(), tensor![-1.1113, 1.0507], epsilon = 1e-4);
            /// ```
            Selu: Float -> Same, [selu, selu_] (x) {
                {
                    use $crate::scalar::table::activation::{SELU_ALPHA, SELU_SCALE};
                    V::select(V::of(0.0).less(x), x * V::of(SELU_SCALE), x.expm1() * V::of(SELU_SCALE * SELU_ALPHA))
                };
                x: |g, x| {
                    use $crate::scalar::table::activation::{SELU_ALPHA, SELU_SCALE};
                    let is_straight = V::of(0.0).less(x);
                    g * V::of(SELU_SCALE) * V::select(is_straight, V::of(1.0), V::of(SELU_ALPHA) * x.only_if(!is_straight).exp())
                };
            }

            /// `x * tanh(softplus(x))`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, 1.0].mish(), tensor![0.0, 0.8651], epsilon = 1e-4);
            /// ```
            Mish: Float -> Same, [mish, mish_] (x) {
                x * $crate::scalar::table::activation::mish_gate(x).0;
                x: |g, x| {
                    let (gate, correction) = $crate::scalar::table::activation::mish_gate(x);
                    g * (gate + correction)
                };
            }

            /// The logarithm of [`sigmoid`](Self::sigmoid), without underflow.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// approx::assert_abs_diff_eq!(tensor![0.0, -500.0].logsigmoid(), tensor![-0.6931, -500.0], epsilon = 1e-4);
            /// ```
            #[doc(alias = "log_sigmoid")]
            LogSigmoid: Float -> Same, [logsigmoid, logsigmoid_] (x) {
                x.minimum(V::of(0.0)) - (-x.abs()).exp().log1p();
                x: |g, x| g * $crate::scalar::table::activation::logistic(-x);
            }
        }
    };
}
pub(crate) use entries;
