//! The table's activation functions that are made of straight or parabolic pieces.

macro_rules! entries {
    ($callback:ident $($first:tt)*) => {
        $callback! {
            $($first)*
            /// [`clamp`](Self::clamp) as an activation, which refuses a `min` above `max`. In PyTorch they are -1 and 1
            /// unless given, and `relu6` is `hardtanh(0, 6)`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![-2.0, 0.5, 2.0].hardtanh(-1, 1), tensor![-1.0, 0.5, 1.0]);
            /// ```
            #[doc(alias = "relu6")]
            Hardtanh: Numeric -> Same, [hardtanh, hardtanh_] (x, min, max) {
                x.maximum(min).minimum(max);
                x: |g, x, min, max| g.only_if(min.less(x) & x.less(max));
                min: |g, x, min, max| g.only_if(x.at_most(min) & min.less(max));
                max: |g, x, min, max| g.only_if(max.at_most(x.maximum(min)));
                #[refine(ordered_bounds)]
            }

            /// A straight line from 0 at -3 to 1 at 3, and level beyond.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![-4.0, 0.0, 4.0].hardsigmoid(), tensor![0.0, 0.5, 1.0]);
            /// ```
            Hardsigmoid: Float -> Same, [hardsigmoid, hardsigmoid_] (x) {
                (x + V::of(3.0)).maximum(V::of(0.0)).minimum(V::of(6.0)) / V::of(6.0);
                x: |g, x| (g * V::of(1.0 / 6.0)).only_if(x.abs().less(V::of(3.0)));
            }

            /// `x * hardsigmoid(x)`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![-4.0, 1.5, 4.0].hardswish(), tensor![0.0, 1.125, 4.0]);
            /// ```
            Hardswish: Float -> Same, [hardswish, hardswish_] (x) {
                #[compiled] x * ((x + V::of(3.0)).maximum(V::of(0.0)).minimum(V::of(6.0)) / V::of(6.0));
                x: #[compiled] |g, x| {
                    let curved = g * x.mul_add(V::of(1.0 / 3.0), V::of(0.5));
                    V::select(x.less(V::of(3.0)), curved, g).only_if(!x.at_most(V::of(-3.0)))
                };
            }
        }
    };
}
pub(crate) use entries;
