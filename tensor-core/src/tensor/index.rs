//! Indexing with a tensor of indices or a mask.
//!
//! The methods that take both an axis and a tensor are on traits. A turbofish must give all of a method's own
//! parameters or none, so the other types in `x.gather::<0>(&index)` can be inferred only if they are the trait's.

use tenshape_macros::{brief_bounds, by_name, hint};

use super::{
    IndexElement, MaskElement, Tensor,
    assertions::assert_indexable,
    operand::{Accepts, Operand, Seal},
    shape_check::{OrPanic, TypedSizes, check_broadcast_except, check_names, check_operands},
};
use crate::{
    DynTensor, Element, Scalar, ScatterReduction,
    layout::checked_sizes,
    ops::operand::sealed::Sealed as _,
    shape::{Along, Broadcast, Gather, IndexAdd, IndexCopy, IndexFill, IndexSelect, Scatter, Shape, Sizes, TakeAlong},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// The elements where `mask` is true, in row-major order.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = tensor![[1, 5], [7, 2]];
    /// assert_eq!(x.masked_select(&x.gt(3)), tensor![5, 7]);
    /// ```
    #[track_caller]
    pub fn masked_select<M: Shape, U: MaskElement>(&self, mask: &Tensor<M, U>) -> Tensor<(usize,), T>
    where
        S: Broadcast<M>,
    {
        check_operands!(check_broadcast("masked_select", S: self.size(), M: mask.size(); 0));
        Tensor::from_op(self.untyped.masked_select(&mask.untyped))
    }

    /// The indices of the elements that are not zero, one row for each.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[0, 5], [7, 0]].nonzero(), tensor![[0, 1], [1, 0]]);
    /// ```
    #[track_caller]
    pub fn nonzero(&self) -> Tensor<(usize, S::Rank), i64> {
        Tensor::from_op(self.untyped.nonzero())
    }

    /// Checks the named sizes of a write along `dim`, and converts `source` to a tensor.
    #[track_caller]
    fn source_for<I: Shape, U: Element, R: Operand>(
        &self,
        op: &'static str,
        dim: isize,
        index: &Tensor<I, U>,
        source: R,
    ) -> DynTensor {
        if S::NAMED || I::NAMED || R::Shape::NAMED {
            let source = TypedSizes::of::<R::Shape>(source.sizes(Seal));
            check_names(op, &[self.typed_sizes().exempting(dim), index.typed_sizes(), source]).or_panic();
        }
        source.untyped(Seal).arg().to_tensor_like(&self.untyped).or_panic()
    }
}

/// Expands a scalar `source` to the shape of `index`.
#[track_caller]
fn one_for_each_index(source: DynTensor, _target: &DynTensor, _dim: isize, index: &DynTensor) -> DynTensor {
    if source.ndim() > 0 { source } else { source.expand_to(index.sizes()).or_panic() }
}

/// Expands a scalar `source` to a slice of `target` for each index.
#[track_caller]
fn slice_for_each_index(source: DynTensor, target: &DynTensor, dim: isize, index: &DynTensor) -> DynTensor {
    if source.ndim() > 0 || target.ndim() == 0 {
        return source;
    }
    let mut sizes = target.sizes();
    sizes[dim.rem_euclid(target.ndim().cast_signed()).cast_unsigned()] = index.numel();
    checked_sizes(&sizes).and_then(|sizes| source.expand_to(sizes)).or_panic()
}

pub(super) mod sealed {
    pub trait Sealed<S, T> {
        fn tensor(&self) -> &super::Tensor<S, T>;
        fn writable(&mut self, _: super::Seal) -> &mut super::DynTensor;
    }
}

impl<S, T> sealed::Sealed<S, T> for Tensor<S, T> {
    fn tensor(&self) -> &Self {
        self
    }

    fn writable(&mut self, _: Seal) -> &mut DynTensor {
        &mut self.untyped
    }
}

/// The methods of `Tensor<S, T>` that read at indices of the shape `I`. The trait is in the prelude, and is sealed.
#[brief_bounds]
pub trait IndexRead<S: Shape, T: Element, I: Shape, U: Element>: sealed::Sealed<S, T> {
    /// Selects the slices along the axis `DIM` whose positions are listed in the vector `index`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].index_select::<0>(&tensor![1, 1, 0]), tensor![[3, 4], [3, 4], [1, 2]]);
    /// ```
    #[by_name]
    #[hint("write `x.index_select::<0>(&index)`, or `x.index_select_dims(axes![Seq], &index)`")]
    #[track_caller]
    fn index_select<const DIM: isize>(
        &self,
        index: &Tensor<I, U>,
    ) -> Tensor<<Along<S, DIM> as IndexSelect<I, DIM>>::Out, T>
    where
        S: IndexSelect<I, DIM>,
        U: IndexElement,
    {
        const { assert_indexable("index_select", S::KINDS, &[DIM], I::KINDS, false) };
        Tensor::verified("index_select", self.tensor().untyped.index_select(DIM, &index.untyped))
    }

    /// Gathers elements along the axis `DIM`. For `DIM = 1`, `out[i][j]` is `self[i][index[i][j]]`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].gather::<1>(&tensor![[1], [0]]), tensor![[2], [3]]);
    /// ```
    #[by_name]
    #[hint("write `x.gather::<1>(&index)`, or `x.gather_dims(axes![Seq], &index)`")]
    #[track_caller]
    fn gather<const DIM: isize>(&self, index: &Tensor<I, U>) -> Tensor<<Along<S, DIM> as Gather<I, DIM>>::Out, T>
    where
        S: Gather<I, DIM>,
        U: IndexElement,
    {
        const { assert_indexable("gather", S::KINDS, &[DIM], I::KINDS, true) };
        if S::NAMED || I::NAMED {
            check_names("gather", &[self.tensor().typed_sizes().exempting(DIM), index.typed_sizes()]).or_panic();
        }
        Tensor::from_op(self.tensor().untyped.gather(DIM, &index.untyped))
    }

    /// Like [`gather`](Self::gather), but the tensor and `indices` broadcast in the other axes, and a negative index counts
    /// from the end.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2, 3], [4, 5, 6]].take_along_dim::<1>(&tensor![[-1, 0]]), tensor![[3, 1], [6, 4]]);
    /// ```
    #[by_name]
    #[hint("write `x.take_along_dim::<1>(&indices)`, or `x.take_along_dims(axes![Seq], &indices)`")]
    #[track_caller]
    fn take_along_dim<const DIM: isize>(
        &self,
        indices: &Tensor<I, U>,
    ) -> Tensor<<Along<S, DIM> as TakeAlong<I, DIM>>::Out, T>
    where
        S: TakeAlong<I, DIM>,
        U: IndexElement,
    {
        const { assert_indexable("take_along_dim", S::KINDS, &[DIM], I::KINDS, false) };
        if S::NAMED || I::NAMED {
            check_broadcast_except("take_along_dim", self.tensor().typed_sizes(), indices.typed_sizes(), DIM)
                .or_panic();
        }
        Tensor::from_op(self.tensor().untyped.take_along_dim(&indices.untyped, Some(DIM)))
    }
}

impl<S: Shape, T: Element, I: Shape, U: Element> IndexRead<S, T, I, U> for Tensor<S, T> {}

/// Stops the build if fixed sizes are too short for the indices of a write.
macro_rules! assert_writable {
    (Scatter, $op:ident) => {
        const { assert_indexable(stringify!($op), S::KINDS, &[DIM], I::KINDS, true) };
        const { assert_indexable(stringify!($op), R::Shape::KINDS, &[], I::KINDS, true) }
    };
    ($other:ident, $op:ident) => {
        const { assert_indexable(stringify!($op), S::KINDS, &[DIM], I::KINDS, false) }
    };
}

/// Declares a method that writes a source at some indices, and its in-place form.
macro_rules! writes {
    ($(
        $(#[$doc:meta])*
        $name:ident::<DIM>, $in_place:ident::<DIM>:
            $rule:ident<$shape:ident> $(after $prepare:ident)? $(, $extra:ident: $type:ty)*;
    )*) => {$(
        $(#[$doc])*
        #[by_name]
        #[brief_bounds]
        #[track_caller]
        fn $name<const DIM: isize>(
            &self,
            index: &Tensor<I, U>,
            source: R,
            $($extra: $type,)*
        ) -> Tensor<S, T>
        where
            S: $rule<I, R::$shape, DIM>,
            T: Accepts<R::DType>,
            U: IndexElement,
        {
            assert_writable!($rule, $name);
            let source = self.tensor().source_for(stringify!($name), DIM, index, source);
            $(let source = $prepare(source, &self.tensor().untyped, DIM, &index.untyped);)?
            Tensor::from_op(self.tensor().untyped.$name(DIM, &index.untyped, &source $(, $extra)*))
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), in place.")]
        #[by_name]
        #[brief_bounds]
        #[track_caller]
        fn $in_place<const DIM: isize>(
            &mut self,
            index: &Tensor<I, U>,
            source: R,
            $($extra: $type,)*
        ) -> &mut Self
        where
            S: $rule<I, R::$shape, DIM>,
            T: Accepts<R::DType>,
            U: IndexElement,
        {
            assert_writable!($rule, $in_place);
            let source = self.tensor().source_for(stringify!($in_place), DIM, index, source);
            $(let source = $prepare(source, &self.tensor().untyped, DIM, &index.untyped);)?
            self.writable(Seal).$in_place(DIM, &index.untyped, &source $(, $extra)*).or_panic();
            self
        }
    )*};
}

/// The methods of `Tensor<S, T>` that write a source `R` at indices of the shape `I`. The trait is in the prelude, and
/// is sealed.
pub trait IndexWrite<S: Shape, T: Element, I: Shape, U: Element, R: Operand>: sealed::Sealed<S, T> {
    writes! {
        /// Returns this tensor with `source`, a tensor or a number, written at the positions that [`gather`] would
        /// read.
        ///
        /// [`gather`]: IndexRead::gather
        ///
        /// ```
        /// # use tenshape::prelude::*;
        /// assert_eq!(zeros![2, 2].scatter::<1>(&tensor![[1], [0]], 5.0), tensor![[0.0, 5.0], [5.0, 0.0]]);
        /// ```
        scatter::<DIM>, scatter_::<DIM>: Scatter<Shape> after one_for_each_index;

        /// Like [`scatter`](Self::scatter), but adds to the existing elements.
        ///
        /// ```
        /// # use tenshape::prelude::*;
        /// assert_eq!(tensor![0, 0].scatter_add::<0>(&tensor![1, 1, 0], &tensor![1, 2, 4]), tensor![4, 3]);
        /// ```
        scatter_add::<DIM>, scatter_add_::<DIM>: Scatter<Shape> after one_for_each_index;

        /// Like [`scatter`](Self::scatter), but reduces all that goes to one place. The element that was there takes part
        /// if `include_self`. A place that nothing goes to keeps its element.
        ///
        /// ```
        /// # use tenshape::{ScatterReduction::Amax, prelude::*};
        /// let (targets, messages) = (tensor![[1], [1]], tensor![[-1.0, 4.0], [-2.0, 5.0]]);
        /// let nodes = zeros![2, 2].scatter_reduce::<0>(&expand!(targets, 2, 2), &messages, Amax, false);
        /// assert_eq!(nodes, tensor![[0.0, 0.0], [-1.0, 5.0]]);
        /// ```
        scatter_reduce::<DIM>, scatter_reduce_::<DIM>:
            Scatter<Shape> after one_for_each_index, reduce: ScatterReduction, include_self: bool;

        /// Returns this tensor with slice `i` of `source` added to slice `index[i]`, along the axis `DIM`. A number is
        /// added to every element of those slices.
        ///
        /// ```
        /// # use tenshape::prelude::*;
        /// assert_eq!(tensor![0, 0].index_add::<0>(&tensor![1, 1], &tensor![1, 2]), tensor![0, 3]);
        /// assert_eq!(tensor![0, 0].index_add::<0>(&tensor![1, 1], 1), tensor![0, 2]);
        /// ```
        index_add::<DIM>, index_add_::<DIM>: IndexAdd<ShapeOrAny> after slice_for_each_index;

        /// Like [`index_add`](Self::index_add), but adds `alpha` times `source`.
        ///
        /// ```
        /// # use tenshape::prelude::*;
        /// assert_eq!(tensor![0, 0].index_add_scaled::<0>(&tensor![1, 1], &tensor![1, 2], 10), tensor![0, 30]);
        /// ```
        index_add_scaled::<DIM>, index_add_scaled_::<DIM>:
            IndexAdd<ShapeOrAny> after slice_for_each_index, alpha: impl Into<Scalar>;

        /// Returns this tensor with slice `i` of `source` in place of slice `index[i]`, along the axis `DIM`.
        ///
        /// ```
        /// # use tenshape::prelude::*;
        /// assert_eq!(tensor![0, 0, 0].index_copy::<0>(&tensor![2, 0], &tensor![1, 2]), tensor![2, 0, 1]);
        /// ```
        index_copy::<DIM>, index_copy_::<DIM>: IndexCopy<ShapeOrAny> after slice_for_each_index;

        /// Returns this tensor with the slices at `index` along the axis `DIM` set to `source`, a number or a scalar. A
        /// negative index counts from the end.
        ///
        /// ```
        /// # use tenshape::prelude::*;
        /// assert_eq!(tensor![[1, 2], [3, 4]].index_fill::<1>(&tensor![-1], 0), tensor![[1, 0], [3, 0]]);
        /// ```
        index_fill::<DIM>, index_fill_::<DIM>: IndexFill<Shape>;
    }
}

impl<S: Shape, T: Element, I: Shape, U: Element, R: Operand> IndexWrite<S, T, I, U, R> for Tensor<S, T> {}
