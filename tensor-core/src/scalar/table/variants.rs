//! Entries with no generated method: ops that are wrapped by hand, and forms of an op for plain numbers.

macro_rules! entries {
    ($callback:ident) => {
        $callback! {
            /// `x` where `condition` is true, and `other` elsewhere.
            Where: Element -> Same, [where_cond] (condition, x, other) {
                #[hot] V::select(condition.is_zero(), other, x);
                condition: pass;
                x: |g, condition| g.only_if(!condition.is_zero());
                other: |g, condition| g.only_if(condition.is_zero());
            }

            /// PyTorch gives no gradient at a bound that is a number, and half of it at one that is a tensor.
            ClampToNumbers: Numeric -> Same, [clamp] (x, min, max) {
                x.maximum(min).minimum(max);
                x: |g, x, min, max| g.only_if(min.less(x) & x.less(max));
            }

            /// As `ClampToNumbers`, with only the lower bound.
            ClampMinToNumber: Numeric -> Same, [clamp_min] (x, min) {
                x.maximum(min);
                x: |g, x, min| g.only_if(min.less(x));
            }

            /// As `ClampToNumbers`, with only the upper bound.
            ClampMaxToNumber: Numeric -> Same, [clamp_max] (x, max) {
                x.minimum(max);
                x: |g, x, max| g.only_if(x.less(max));
            }

            /// The power 0, whose derivatives of every order are 0 even at 0.
            One: Float -> Same, [pow] (x) {
                x.zero() + V::of(1.0);
                x: |g| g.zero();
            }

            /// The power 3.
            Cube: Float -> Same, [pow] (x) {
                x * x * x;
                x: |g, x| g * (V::of(3.0) * (x * x));
            }

            /// The power -2.
            InverseSquare: Float -> Same, [pow] (x) {
                V::of(1.0) / (x * x);
                x: |g, x| g * (V::of(-2.0) / (x * x * x));
            }

            /// The root of a variance. Where that is 0, PyTorch's `std` has the gradient 0 and not NaN.
            Deviation: Float -> Same, [std] (variance) {
                variance.sqrt();
                variance: |g, out| g * (out + out).reciprocal_or_zero();
            }

            /// A product in which 0 cancels even an infinity or NaN, as a weight or a probability of 0 must.
            MulOrZero: Float -> Same, [mul] (x, other) {
                #[compiled] x.mul_or_zero(other);
                x: #[compiled] |g, other| g.mul_or_zero(other);
                other: |g, x| g.mul_or_zero(x);
            }

            /// Attention scores plus a mask, whose -∞ hides even a score that is infinite or NaN.
            AddMask: Float -> Same, [add] (scores, mask) {
                V::select(mask.equals(V::of(f64::NEG_INFINITY)), mask, scores + mask);
                scores: pass;
                mask: pass;
            }

            /// The gradient of the input of `log_softmax`, from that of its result `logs` and the `total` of that over
            /// each row. A row that gets no gradient passes none on, even if it is NaN.
            LogSoftmaxGradient: Float -> Same, [log_softmax] (incoming, logs, total) {
                #[hot] {
                    let probability = logs.exp();
                    V::select(probability.is_nan() & total.is_zero(), incoming, probability.mul_add(-total, incoming))
                };
                incoming: pass;
                logs: |g, logs, total| -(g * total).mul_or_zero(logs.exp());
                total: |g, logs| -g.mul_or_zero(logs.exp());
            }

            /// What to multiply values by, given the sum of their squares and the fields of a `Rescaling`.
            RescalingFactor: Float -> Same, [norm] (squares, limit, boost) {
                {
                    let one = V::of(1.0);
                    V::select(squares.less(one / limit), boost, V::select(limit.less(squares), one / boost, one))
                };
            }

            /// `fmod` for floats, where the product of the quotient and the divisor would be rounded.
            FloatFmod: Float -> Same, [fmod] (x, other) {
                x.abs().remainder(other.abs()).copysign(x);
                x: pass;
                other: |g, x, other| -g * x.div_trunc(other);
            }

            /// `signbit` for floats, where -0 and NaN have a sign too.
            FloatSignbit: Float -> Bool, [signbit] (x) {
                V::flag(V::of(1.0).copysign(x).less(V::of(0.0)));
            }

            /// Replaces each infinity with a number.
            ReplaceInfinities: Float -> Same, [nan_to_num] (x, posinf, neginf) {
                V::select(x.is_infinite(), V::select(x.less(V::of(0.0)), neginf, posinf), x);
                x: |g, x| g.only_if(!x.is_infinite());
            }

            /// As in PyTorch, the logarithms stop at -100, and the gradient's divisor at 1e-12.
            BinaryCrossEntropy: Float -> Same, [binary_cross_entropy] (x, target) {
                (target - V::of(1.0)) * (-x).log1p().maximum(V::of(-100.0)) - target * x.log().maximum(V::of(-100.0));
                x: |g, x, target| g * (x - target) / ((V::of(1.0) - x) * x).maximum(V::of(1e-12));
                target: |g, x| g * ((-x).log1p().maximum(V::of(-100.0)) - x.log().maximum(V::of(-100.0)));
            }
        }
    };
}
pub(crate) use entries;
