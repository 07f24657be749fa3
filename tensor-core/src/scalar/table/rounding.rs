//! The table's ways to round to a whole number, and to take a number apart.

macro_rules! entries {
    ($callback:ident $($first:tt)*) => {
        $callback! {
            $($first)*
            /// Rounds down.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1.7, -1.2].floor(), tensor![1.0, -2.0]);
            /// ```
            Floor: Numeric -> Same, [floor, floor_] (x) {
                #[compiled] x.floor();
                x: |g| g.zero();
            }

            /// Rounds up.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1.2, -1.7].ceil(), tensor![2.0, -1.0]);
            /// ```
            Ceil: Numeric -> Same, [ceil, ceil_] (x) {
                #[compiled] x.ceil();
                x: |g| g.zero();
            }

            /// Rounds to the nearest integer. A half goes to the even one, unlike in `f32::round`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![0.5, 1.5, 2.6].round(), tensor![0.0, 2.0, 3.0]);
            /// ```
            Round: Numeric -> Same, [round, round_] (x) {
                #[compiled] x.round();
                x: |g| g.zero();
            }

            /// Rounds towards zero.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1.7, -1.7].trunc(), tensor![1.0, -1.0]);
            /// ```
            Trunc: Numeric -> Same, [trunc, trunc_] (x) {
                #[compiled] x.trunc();
                x: |g| g.zero();
            }

            /// What [`trunc`](Self::trunc) cuts off: the fraction, with the element's sign.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1.25, -2.5].frac(), tensor![0.25, -0.5]);
            /// ```
            Frac: Float -> Same, [frac, frac_] (x) {
                x - x.trunc();
                x: pass;
            }

            /// What [`div_trunc`](Self::div_trunc) leaves over. It has the sign of `self`, as with `%` on Rust's numbers.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![7, -7].fmod(3), tensor![1, -1]);
            /// ```
            Fmod: Numeric -> Same, [fmod, fmod_, fmod_out] (x, other) {
                x - x.div_trunc(other) * other;
                #[refine(exact_fmod)]
            }

            /// The magnitude of each element, with the sign of `other`. Zeros have a sign too.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1.0, -2.0].copysign(&tensor![-0.0, 5.0]), tensor![-1.0, 2.0]);
            /// ```
            Copysign: Float -> Same, [copysign, copysign_, copysign_out] (x, other) {
                #[compiled] x.copysign(other);
                x: |g, x, other| g * x.sign() * V::of(1.0).copysign(other);
                other: |g| g.zero();
            }
        }
    };
}
pub(crate) use entries;
