//! The distinct elements or slices of a tensor.

use tenshape_macros::{brief_bounds, by_name};

use super::{Tensor, shape_check::OrPanic};
use crate::{
    DynTensor, Element, Ordered, Result,
    shape::{CutAxis, Shape},
};

/// Distinct values, the index among them of each original, and how many originals each stands for.
type WithCounts<Values, Inverse, T> = (Tensor<Values, T>, Tensor<Inverse, i64>, Tensor<(usize,), i64>);

#[track_caller]
fn with_counts<V: Shape, I: Shape, T: Element>(
    result: Result<(DynTensor, DynTensor, DynTensor)>,
) -> WithCounts<V, I, T> {
    let (values, inverse, counts) = result.or_panic();
    (Tensor::trusted(values), Tensor::trusted(inverse), Tensor::trusted(counts))
}

/// The docs of a form of `$base`, with an example on `[3, 3, 1, 3]` that binds its result to `$pattern`.
macro_rules! docs {
    ($base:ident, $what:literal, $pattern:literal = $name:ident $turbofish:literal, $($part:ident = $value:literal),+) => {
        concat!(
            "[`", stringify!($base), "`](Self::", stringify!($base), ")", $what, "\n\n```\n# use tenshape::prelude::*;\n",
            "let ", $pattern, " = tensor![3, 3, 1, 3].", stringify!($name), $turbofish, "();\n",
            $("assert_eq!(", stringify!($part), ", ", $value, ");\n",)+ "```"
        )
    };
}

macro_rules! unique_forms {
    ($(
        $(#[$doc:meta])*
        $all:ident, $dim:ident, $all_counted:ident, $dim_counted:ident: $values:literal, $inverse:literal, $counts:literal;
    )*) => {
        #[brief_bounds]
        impl<S: Shape, T: Element> Tensor<S, T> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $all(&self) -> Tensor<(usize,), T>
            where
                T: Ordered,
            {
                Tensor::from_op(self.untyped.$all())
            }

            #[doc = docs!(
                $all, " of the slices along the axis `DIM`, which compare as words do in a dictionary.",
                "values" = $dim "::<0>", values = $values
            )]
            #[by_name]
            #[track_caller]
            pub fn $dim<const DIM: isize>(&self) -> Tensor<S::With<usize>, T>
            where
                S: CutAxis<DIM>,
                T: Ordered,
            {
                Tensor::from_op(self.untyped.$dim(DIM))
            }

            #[doc = docs!(
                $all, ", the index in that of each element, and the counts: PyTorch's `return_inverse` and `return_counts`.",
                "(values, inverse, counts)" = $all_counted "", values = $values, inverse = $inverse, counts = $counts
            )]
            #[track_caller]
            pub fn $all_counted(&self) -> WithCounts<(usize,), S, T>
            where
                T: Ordered,
            {
                with_counts(self.untyped.$all_counted())
            }

            #[doc = docs!(
                $dim, ", the index in that of each slice, and the counts.",
                "(values, inverse, counts)" = $dim_counted "::<0>", values = $values, inverse = $inverse, counts = $counts
            )]
            #[by_name]
            #[track_caller]
            pub fn $dim_counted<const DIM: isize>(&self) -> WithCounts<S::With<usize>, (S::Size,), T>
            where
                S: CutAxis<DIM>,
                T: Ordered,
            {
                with_counts(self.untyped.$dim_counted(DIM))
            }
        )*}
    };
}

unique_forms! {
    /// The distinct elements, in ascending order. Each NaN is distinct.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![3, 3, 1, 3].unique(), tensor![1, 3]);
    /// ```
    unique, unique_dim, unique_with_counts, unique_with_counts_dim: "tensor![1, 3]", "tensor![1, 1, 0, 1]", "tensor![1, 3]";

    /// The elements in row-major order, without those that equal the one before.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![3, 3, 1, 3].unique_consecutive(), tensor![3, 1, 3]);
    /// ```
    unique_consecutive, unique_consecutive_dim, unique_consecutive_with_counts, unique_consecutive_with_counts_dim:
        "tensor![3, 1, 3]", "tensor![0, 0, 1, 2]", "tensor![2, 1, 1]";
}
