//! Writes at several tensors of indices, and at a mask.

use tenshape_macros::brief_bounds;

use super::{
    MaskElement, Tensor,
    operand::{Accepts, Operand, Seal},
    shape_check::{OrPanic, TypedSizes, check_operands},
    support::{AssignTo, IndexArgument, IndexValue, NameCheck, TensorArgument},
};
use crate::{
    Element, layout,
    ops::{Put, operand::sealed::Sealed as _},
    shape::{Ask, Broadcast, BroadcastInto, Decide, Kind, Putting, Shape, list},
};

/// A tuple of integer tensors and masks for the first axes of the shape `S`, as [`index_put`](Tensor::index_put) takes.
/// The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "cannot index shape `{S}` with `{Self}`",
    label = "expected a tuple of tensors for the first axes: integers that broadcast together, or masks of their sizes"
)]
pub trait IndexTensors<S> {
    /// The shape of the elements that they pick.
    type Out: Shape;
    #[doc(hidden)]
    fn values(&self, _: Seal) -> Vec<IndexValue>;
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($tensor:ident $field:tt)*] $next:ident $next_field:tt $($rest:tt)*) => {
        tuples!(@impl $($tensor $field)* $next $next_field);
        tuples!([$($tensor $field)* $next $next_field] $($rest)*);
    };
    (@impl $($tensor:ident $field:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<S, Out: Shape, $($tensor: TensorArgument),*> IndexTensors<S> for ($($tensor,)*)
        where
            Ask<Putting<S, list!($(<$tensor as IndexArgument>::Kind),*)>>: Decide<Out = Out>,
        {
            type Out = Out;

            fn values(&self, _: Seal) -> Vec<IndexValue> {
                vec![$(self.$field.value()),*]
            }
        }
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);

/// Calls `write` with the untyped form of an `index_put`.
fn with_put<V>(
    op: &'static str,
    indices: &[IndexValue],
    written: (&'static [Kind], TypedSizes<'_>),
    accumulate: bool,
    write: impl FnOnce(Put<'_>) -> V,
) -> V {
    let names = NameCheck { op, values: &Vec::from_iter(indices), written: Some(written) };
    let subscripts = &Vec::from_iter(indices.iter().map(IndexValue::subscript));
    write(Put { name: op, subscripts, accumulate, check: &|selection| names.run(selection) })
}

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Returns this tensor with `values`, a tensor or a number, at a tuple of `indices` for its first axes.
    ///
    /// It writes as [`slice!`](crate::slice) does, unless `accumulate`. Then it adds, so every write to one place counts.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let (labels, guesses) = (tensor![0, 1, 1], tensor![0, 0, 0]);
    /// let confusion = zeros![2, 2].index_put((&labels, &guesses), 1.0, true);
    /// assert_eq!(confusion, tensor![[1.0, 0.0], [2.0, 0.0]]);
    /// ```
    #[track_caller]
    pub fn index_put<I, R: Operand, Out: Shape>(&self, indices: I, values: R, accumulate: bool) -> Self
    where
        I: IndexTensors<S, Out = Out>,
        R::Shape: AssignTo<Out>,
        T: Accepts<R::DType>,
    {
        let sizes = layout::Sizes::from_iter(values.sizes(Seal).iter().copied());
        let written = (Out::KINDS, TypedSizes::of::<R::Shape>(&sizes));
        Self::from_op(with_put("index_put", &indices.values(Seal), written, accumulate, |put| {
            put.on_a_copy(&self.untyped, values.untyped(Seal).arg())
        }))
    }

    /// [`index_put`](Self::index_put), in place.
    #[track_caller]
    pub fn index_put_<I, R: Operand, Out: Shape>(&mut self, indices: I, values: R, accumulate: bool) -> &mut Self
    where
        I: IndexTensors<S, Out = Out>,
        R::Shape: AssignTo<Out>,
        T: Accepts<R::DType>,
    {
        let sizes = layout::Sizes::from_iter(values.sizes(Seal).iter().copied());
        let written = (Out::KINDS, TypedSizes::of::<R::Shape>(&sizes));
        // A closure has no caller, so the write is marked here.
        let viewed_at = self.untyped.array.unread_view();
        with_put("index_put_", &indices.values(Seal), written, accumulate, |put| {
            put.in_place(&mut self.untyped, values.untyped(Seal).arg()).map(drop)
        })
        .or_panic();
        self.untyped.array.mark_as_written(viewed_at, std::panic::Location::caller());
        self
    }

    /// Returns this tensor with the first elements of `source` where `mask` is true, both in row-major order.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let filled = zeros![3].masked_scatter(&tensor![true, false, true], &tensor![1.0, 2.0]);
    /// assert_eq!(filled, tensor![1.0, 0.0, 2.0]);
    /// ```
    #[track_caller]
    pub fn masked_scatter<M: Shape, U: MaskElement, R: Shape, V: Element, Out: Shape>(
        &self,
        mask: &Tensor<M, U>,
        source: &Tensor<R, V>,
    ) -> Tensor<Out, T>
    where
        S: Broadcast<M, Out = Out>,
        T: Accepts<V>,
    {
        check_operands!(check_broadcast("masked_scatter", S: self.size(), M: mask.size(); 0));
        Tensor::from_op(self.untyped.masked_scatter(&mask.untyped, &source.untyped))
    }

    /// [`masked_scatter`](Self::masked_scatter), in place.
    #[track_caller]
    pub fn masked_scatter_<M: Shape + BroadcastInto<S>, U: MaskElement, R: Shape, V: Element>(
        &mut self,
        mask: &Tensor<M, U>,
        source: &Tensor<R, V>,
    ) -> &mut Self
    where
        T: Accepts<V>,
    {
        check_operands!(check_broadcast("masked_scatter_", S: self.size(), M: mask.size(); 0));
        self.untyped.masked_scatter_(&mask.untyped, &source.untyped).or_panic();
        self
    }
}
