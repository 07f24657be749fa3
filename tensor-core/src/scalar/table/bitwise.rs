//! The table's ops on the bits of integers and bools.

macro_rules! entries {
    ($callback:ident $($first:tt)*) => {
        $callback! {
            $($first)*
            /// The bits that are set in both. The same as `&`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![12, 5].bitwise_and(6), tensor![4, 4]);
            /// ```
            BitwiseAnd: Bitwise -> Same, [bitwise_and, bitwise_and_, bitwise_and_out] (x, other) {
                #[compiled] x.bitwise_and(other);
            }

            /// The bits that are set in at least one. The same as `|`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![12, 5].bitwise_or(6), tensor![14, 7]);
            /// ```
            BitwiseOr: Bitwise -> Same, [bitwise_or, bitwise_or_, bitwise_or_out] (x, other) {
                #[compiled] x.bitwise_or(other);
            }

            /// The bits that are set in exactly one. The same as `^`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![12, 5].bitwise_xor(6), tensor![10, 3]);
            /// ```
            BitwiseXor: Bitwise -> Same, [bitwise_xor, bitwise_xor_, bitwise_xor_out] (x, other) {
                #[compiled] x.bitwise_xor(other);
            }

            /// Flips every bit, or negates a bool. The same as `!`.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![0, 5].bitwise_not(), tensor![-1, -6]);
            /// ```
            BitwiseNot: Bitwise -> Same, [bitwise_not, bitwise_not_] (x) {
                #[compiled] -x - V::of(1.0);
                #[refine(one_bit_for_bools)]
            }

            /// Shifts the bits left by `other` places. The same as `<<`.
            ///
            /// A count that is negative, or at least the width of the dtype, gives 0.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![1, -3].bitwise_left_shift(2), tensor![4, -12]);
            /// ```
            BitwiseLeftShift: Integer -> Same, [bitwise_left_shift, bitwise_left_shift_, bitwise_left_shift_out] (x, other) {
                #[compiled] x.shift_left(other);
                #[refine(shift_count)]
            }

            /// Shifts the bits right by `other` places, and keeps the sign. The same as `>>`.
            ///
            /// A count that is negative, or at least the width of the dtype, gives 0 or -1.
            ///
            /// ```
            /// # use tenshape::prelude::*;
            /// assert_eq!(tensor![9, -9].bitwise_right_shift(2), tensor![2, -3]);
            /// ```
            BitwiseRightShift: Integer -> Same, [bitwise_right_shift, bitwise_right_shift_, bitwise_right_shift_out] (x, other) {
                #[compiled] x.shift_right(other);
                #[refine(shift_count)]
            }
        }
    };
}
pub(crate) use entries;
