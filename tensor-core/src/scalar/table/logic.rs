//! The table's comparisons and logic. Their in-place forms store 1 and 0 in the tensor's own dtype.

macro_rules! entries {
    ($callback:ident $($first:tt)*) => {
        $callback! {
            $($first)*
            /// Whether each element equals `other`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1, 2, 3].eq(2), tensor![false, true, false]);
            /// ```
            Eq: Element -> Bool, [eq, eq_] (x, other) { #[compiled] V::flag(x.equals(other)); }

            /// Whether each element differs from `other`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1, 2, 3].ne(2), tensor![true, false, true]);
            /// ```
            Ne: Element -> Bool, [ne, ne_] (x, other) { V::flag(!x.equals(other)); }

            /// Whether each element is below `other`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1, 2, 3].lt(2), tensor![true, false, false]);
            /// ```
            Lt: Ordered -> Bool, [lt, lt_] (x, other) { #[compiled] V::flag(x.less(other)); }

            /// Whether each element is at most `other`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1, 2, 3].le(2), tensor![true, true, false]);
            /// ```
            Le: Ordered -> Bool, [le, le_] (x, other) { #[compiled] V::flag(x.at_most(other)); }

            /// Whether each element is above `other`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1, 2, 3].gt(2), tensor![false, false, true]);
            /// ```
            Gt: Ordered -> Bool, [gt, gt_] (x, other) { #[hot] V::flag(other.less(x)); }

            /// Whether each element is at least `other`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1, 2, 3].ge(2), tensor![false, true, true]);
            /// ```
            Ge: Ordered -> Bool, [ge, ge_] (x, other) { V::flag(other.at_most(x)); }

            /// Whether both of each pair are true, which for a number means not 0.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![true, true, false].logical_and(&tensor![true, false, false]), tensor![true, false, false]);
            /// ```
            LogicalAnd: Element -> Bool, [logical_and, logical_and_] (x, other) {
                #[compiled] V::flag(!(x.is_zero() | other.is_zero()));
            }

            /// Whether at least one of each pair is true, which for a number means not 0.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![true, true, false].logical_or(&tensor![true, false, false]), tensor![true, true, false]);
            /// ```
            LogicalOr: Element -> Bool, [logical_or, logical_or_] (x, other) {
                #[compiled] V::flag(!(x.is_zero() & other.is_zero()));
            }

            /// Whether exactly one of each pair is true, which for a number means not 0.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![true, true, false].logical_xor(&tensor![true, false, false]), tensor![false, true, false]);
            /// ```
            LogicalXor: Element -> Bool, [logical_xor, logical_xor_] (x, other) {
                #[compiled] V::flag(x.is_zero() ^ other.is_zero());
            }

            /// Whether each element is false, which for a number means 0.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![0, 3].logical_not(), tensor![true, false]);
            /// ```
            LogicalNot: Element -> Bool, [logical_not, logical_not_] (x) { #[compiled] V::flag(x.is_zero()); }

            /// Whether each element is NaN.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1.0, f32::INFINITY, f32::NAN].isnan(), tensor![false, false, true]);
            /// ```
            IsNan: Element -> Bool, [isnan] (x) { V::flag(x.is_nan()); }

            /// Whether each element is infinite, of either sign.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1.0, f32::INFINITY, f32::NAN].isinf(), tensor![false, true, false]);
            /// ```
            IsInf: Element -> Bool, [isinf] (x) { #[compiled] V::flag(x.is_infinite()); }

            /// Whether each element is neither infinite nor NaN.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1.0, f32::INFINITY, f32::NAN].isfinite(), tensor![true, false, false]);
            /// ```
            IsFinite: Element -> Bool, [isfinite] (x) { V::flag(!(x.is_nan() | x.is_infinite())); }

            /// Whether each element has its sign bit set, as -0 does too.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![-1.0, -0.0, 0.0].signbit(), tensor![true, true, false]);
            /// ```
            Signbit: Ordered -> Bool, [signbit] (x) {
                V::flag(x.less(V::of(0.0)));
                #[refine(signed_zeros)]
            }
        }
    };
}
pub(crate) use entries;
