//! Reductions: over the whole tensor, along one axis with or without `keepdim`, and for most, along several axes.

use tenshape_macros::{brief_bounds, by_name};

use super::{Tensor, assertions::assert_has_elements, shape_check::OrPanic};
use crate::{
    DynTensor, Element, Float, FloatOrComplex, Numeric, Ordered, Result,
    shape::{AxisList, HasAxes, HasAxis, Shape},
};

/// The docs of a reduction: what it gives, and an example on the tensor `$x`.
macro_rules! docs {
    ($what:literal, $over:literal, $x:literal, $call:expr, $($result:expr),+) => {
        concat!(
            $what, $over, "\n\n```\n# use tenshape::prelude::*;\nlet x = tensor![", $x, "];\n",
            "assert_eq!(x.", $call, ", ", $($result,)+ ");\n```"
        )
    };
}

/// A reduction that selects an element, such as max, must not be empty.
macro_rules! check_not_empty {
    (selects, $op:ident, $dims:expr) => {
        const { assert_has_elements(stringify!($op), S::KINDS, $dims) }
    };
    (accumulates, $($unused:tt)*) => {};
}

macro_rules! reductions {
    ($(
        $what:literal, $kind:ident $class:ident -> $output:ty, on $x:literal:
        $whole:ident() = $all:literal,
        $(#[$by_name:ident])? $dim:ident::<0>() = $columns:literal, $keepdim:ident::<-1>() = $rows:literal
        $(, $dims:ident($($option:ident: $type:ty = $example:literal)?) = $both:literal)?;
    )*) => {
        #[brief_bounds]
        impl<S: Shape, T: Element> Tensor<S, T> {$(
            #[doc = docs!($what, " of all the elements.", $x, concat!(stringify!($whole), "().item()"), $all)]
            #[track_caller]
            pub fn $whole(&self) -> Tensor<(), $output>
            where
                T: $class,
            {
                check_not_empty!($kind, $whole, None);
                Tensor::from_op(self.untyped.$whole())
            }

            #[doc = docs!(
                $what, " along the axis `DIM`, which is removed.",
                $x, concat!(stringify!($dim), "::<0>()"), "tensor![", $columns, "]"
            )]
            $(#[$by_name])?
            #[track_caller]
            pub fn $dim<const DIM: isize>(&self) -> Tensor<S::Without, $output>
            where
                S: HasAxis<DIM>,
                T: $class,
            {
                check_not_empty!($kind, $dim, Some(&[DIM]));
                Tensor::from_op(self.untyped.$dim(DIM))
            }

            #[doc = docs!(
                $what, " along the axis `DIM`, which is kept with size 1.",
                $x, concat!(stringify!($keepdim), "::<-1>()"), "tensor![", $rows, "]"
            )]
            #[track_caller]
            pub fn $keepdim<const DIM: isize>(&self) -> Tensor<S::Kept, $output>
            where
                S: HasAxis<DIM>,
                T: $class,
            {
                check_not_empty!($kind, $keepdim, Some(&[DIM]));
                Tensor::from_op(self.untyped.$keepdim(DIM))
            }

            $(
                #[doc = docs!(
                    $what, " over several [`axes!`](crate::axes), which are removed unless the list says `keepdim`.",
                    $x, concat!(stringify!($dims), "(axes![0, 1; keepdim]", $(", ", $example,)? ")"),
                    "tensor![[", $both, "]]"
                )]
                #[track_caller]
                pub fn $dims<A, Out: Shape>(&self, _axes: A $(, $option: $type)?) -> Tensor<Out, $output>
                where
                    S: HasAxes<A, Out = Out>,
                    T: $class,
                {
                    check_not_empty!($kind, $dims, Some(S::Axes::DIMS));
                    Tensor::from_op(self.untyped.$dims(S::Axes::DIMS, $($option,)? S::Axes::KEEPDIM))
                }
            )?
        )*}
    };
}

// An error about a call quotes the line of the method's name, so each line says how to write the call.
reductions! {
    "The sum, in `i64` for integers and bools,", accumulates Element -> T::Sum, on "[1, 2], [3, 4]":
        sum() = "10", // For one axis, write `x.sum_dim::<1>()`, or `x.sum_dims(axes![Seq])`.
        sum_dim::<0>() = "4, 6", sum_keepdim::<-1>() = "[3], [7]", sum_dims() = "10";
    "The product, in `i64` for integers and bools,", accumulates Element -> T::Sum, on "[1, 2], [3, 4]":
        prod() = "24", // For one axis, write `x.prod_dim::<1>()`, or `x.prod_dims(axes![Seq])`.
        #[by_name] prod_dim::<0>() = "3, 8", prod_keepdim::<-1>() = "[2], [12]";
    "The mean", accumulates FloatOrComplex -> T, on "[1.0, 2.0], [3.0, 4.0]":
        mean() = "2.5", // For one axis, write `x.mean_dim::<1>()`, or `x.mean_dims(axes![Seq])`.
        mean_dim::<0>() = "2.0, 3.0", mean_keepdim::<-1>() = "[1.5], [3.5]", mean_dims() = "2.5";
    "The sum, with NaN left out,", accumulates Element -> T::Sum, on "[1.0, f32::NAN], [3.0, 4.0]":
        nansum() = "8.0", // For one axis, write `x.nansum_dim::<1>()`.
        nansum_dim::<0>() = "4.0, 4.0", nansum_keepdim::<-1>() = "[1.0], [7.0]", nansum_dims() = "8.0";
    "The mean, with NaN left out,", accumulates Float -> T, on "[1.0, f32::NAN], [3.0, 5.0]":
        nanmean() = "3.0", // For one axis, write `x.nanmean_dim::<1>()`.
        nanmean_dim::<0>() = "2.0, 5.0", nanmean_keepdim::<-1>() = "[1.0], [4.0]", nanmean_dims() = "3.0";
    "The count, with 0 and false left out,", accumulates Element -> i64, on "[7, 0], [3, 4]":
        count_nonzero() = "3", // For one axis, write `x.count_nonzero_dim::<1>()`.
        count_nonzero_dim::<0>() = "2, 1", count_nonzero_keepdim::<-1>() = "[1], [2]", count_nonzero_dims() = "3";
    "The largest value", selects Ordered -> T, on "[1, 4], [3, 2]":
        amax() = "4", // For one axis, write `x.amax_dim::<1>()`, or `x.amax_dims(axes![Seq])`.
        amax_dim::<0>() = "3, 4", amax_keepdim::<-1>() = "[4], [3]", amax_dims() = "4";
    "The smallest value", selects Ordered -> T, on "[1, 4], [3, 2]":
        amin() = "1", // For one axis, write `x.amin_dim::<1>()`, or `x.amin_dims(axes![Seq])`.
        amin_dim::<0>() = "1, 2", amin_keepdim::<-1>() = "[1], [2]", amin_dims() = "1";
    "The index of the first largest value", selects Numeric -> i64, on "[1, 4], [3, 2]":
        argmax() = "1", // For one axis, write `x.argmax_dim::<1>()`, or `x.argmax_dims(axes![Seq])`.
        #[by_name] argmax_dim::<0>() = "1, 0", argmax_keepdim::<-1>() = "[1], [0]";
    "The index of the first smallest value", selects Numeric -> i64, on "[1, 4], [3, 2]":
        argmin() = "0", // For one axis, write `x.argmin_dim::<1>()`, or `x.argmin_dims(axes![Seq])`.
        #[by_name] argmin_dim::<0>() = "0, 1", argmin_keepdim::<-1>() = "[0], [1]";
    "The logical and", accumulates Element -> T::Truth, on "[true, true], [true, false]":
        all() = "false", // For one axis, write `x.all_dim::<1>()`, or `x.all_dims(axes![Seq])`.
        all_dim::<0>() = "true, false", all_keepdim::<-1>() = "[true], [false]", all_dims() = "false";
    "The logical or", accumulates Element -> T::Truth, on "[false, false], [true, false]":
        any() = "true", // For one axis, write `x.any_dim::<1>()`, or `x.any_dims(axes![Seq])`.
        any_dim::<0>() = "true, false", any_keepdim::<-1>() = "[false], [true]", any_dims() = "true";
    "The logarithm of the sum of exponentials, without overflow,", accumulates Float -> T,
        on "[0.0, 500.0], [900.0, 0.0]":
        logsumexp() = "900.0", // For one axis, write `x.logsumexp_dim::<1>()`, or `x.logsumexp_dims(axes![Seq])`.
        logsumexp_dim::<0>() = "900.0, 500.0", logsumexp_keepdim::<-1>() = "[500.0], [900.0]",
        logsumexp_dims() = "900.0";
    "The variance, with a correction of 1 unless one is given,", accumulates FloatOrComplex -> T::Real,
        on "[0.0, 0.0], [0.0, 4.0]":
        var() = "4.0", // For one axis, write `x.var_dim::<1>()`, or `x.var_dims(axes![Seq], correction)`.
        var_dim::<0>() = "0.0, 8.0", var_keepdim::<-1>() = "[0.0], [8.0]", var_dims(correction: f64 = "0.0") = "3.0";
    "The standard deviation, with a correction of 1 unless one is given,", accumulates FloatOrComplex -> T::Real,
        on "[0.0, 0.0], [0.0, 4.0]":
        std() = "2.0", // For one axis, write `x.std_dim::<1>()`, or `x.std_dims(axes![Seq], correction)`.
        std_dim::<0>() = "0.0, 8.0_f32.sqrt()", std_keepdim::<-1>() = "[0.0], [8.0_f32.sqrt()]",
        std_dims(correction: f64 = "1.0") = "2.0";
    "The Euclidean norm, or the `p`-norm if a `p` is given,", accumulates FloatOrComplex -> T::Real,
        on "[3.0, 0.0], [-4.0, 0.0]":
        norm() = "5.0", // For one axis, write `x.norm_dim::<1>()`; for a `p`, `x.norm_dims(axes![1], p)`.
        norm_dim::<0>() = "5.0, 0.0", norm_keepdim::<-1>() = "[3.0], [4.0]", norm_dims(p: f64 = "1.0") = "7.0";
}

/// Values, and the indices that they came from.
pub(super) type WithIndices<S, T> = (Tensor<S, T>, Tensor<S, i64>);

#[track_caller]
pub(super) fn with_indices<S: Shape, T: Element>(result: Result<(DynTensor, DynTensor)>) -> WithIndices<S, T> {
    let (values, indices) = result.or_panic();
    (Tensor::trusted(values), Tensor::trusted(indices))
}

/// Gives the results of a reduction the type `Out`, whose shape is theirs under another name.
pub(crate) trait Retype<Out> {
    fn retype(self) -> Out;
}

impl<S, Out: Shape, T: Element> Retype<Tensor<Out, T>> for Tensor<S, T> {
    fn retype(self) -> Tensor<Out, T> {
        Tensor::trusted(self.untyped)
    }
}

impl<A: Retype<First>, B: Retype<Second>, First, Second> Retype<(First, Second)> for (A, B) {
    fn retype(self) -> (First, Second) {
        (self.0.retype(), self.1.retype())
    }
}

macro_rules! extremes {
    ($(
        $what:literal:
        $whole:ident() = $all:literal, $dim:ident::<0>() = $columns:literal, $keepdim:ident::<0>() = $rows:literal;
    )*) => {
        #[brief_bounds]
        impl<S: Shape, T: Element> Tensor<S, T> {$(
            #[doc = docs!(
                $what, " of all the elements.",
                "[1, 4], [3, 2]", concat!(stringify!($whole), "().item()"), $all
            )]
            #[track_caller]
            pub fn $whole(&self) -> Tensor<(), T>
            where
                T: Ordered,
            {
                check_not_empty!(selects, $whole, None);
                Tensor::from_op(self.untyped.$whole())
            }

            #[doc = docs!(
                $what, " along the axis `DIM`, which is removed, and its first index.",
                "[1, 4], [3, 2]", concat!(stringify!($dim), "::<0>()"), $columns
            )]
            #[by_name]
            #[track_caller]
            pub fn $dim<const DIM: isize>(&self) -> WithIndices<S::Without, T>
            where
                S: HasAxis<DIM>,
                T: Ordered,
            {
                check_not_empty!(selects, $dim, Some(&[DIM]));
                with_indices(self.untyped.$dim(DIM))
            }

            #[doc = docs!(
                $what, " along the axis `DIM`, which is kept with size 1, and its first index.",
                "[1, 4], [3, 2]", concat!(stringify!($keepdim), "::<0>()"), $rows
            )]
            #[track_caller]
            pub fn $keepdim<const DIM: isize>(&self) -> WithIndices<S::Kept, T>
            where
                S: HasAxis<DIM>,
                T: Ordered,
            {
                check_not_empty!(selects, $keepdim, Some(&[DIM]));
                with_indices(self.untyped.$keepdim(DIM))
            }
        )*}
    };
}

extremes! {
    "The largest value":
        max() = "4", // For one axis, write `x.max_dim::<1>()`; for two tensors, `x.maximum(&y)`.
        max_dim::<0>() = "(tensor![3, 4], tensor![1, 0])",
        max_keepdim::<0>() = "(tensor![[3, 4]], tensor![[1, 0]])";
    "The smallest value":
        min() = "1", // For one axis, write `x.min_dim::<1>()`; for two tensors, `x.minimum(&y)`.
        min_dim::<0>() = "(tensor![1, 2], tensor![0, 1])",
        min_keepdim::<0>() = "(tensor![[1, 2]], tensor![[0, 1]])";
}

/// This file's row of the table on `Tensor`'s page.
macro_rules! reduction_links {
    () => {
        links!(sum prod mean var std norm logsumexp max min amax amin argmax argmin all any nansum nanmean count_nonzero)
    };
}
pub(super) use reduction_links;
