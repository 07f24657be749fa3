//! Shapes of any rank that end in a known size, which is what most layers take.

use super::{
    axes::{Axis, HasAxes, Keepdim},
    axis::{CutAxis, HasAxis},
    broadcast::Broadcast,
    fixed::One,
    index::Cat,
    nn::Normalize,
    size::Dim,
    tuple::Shape,
};

/// The shape has any leading axes, and then one of size `W`.
///
/// This one bound allows the linear and norm layers, a product with a matrix, broadcasting with a vector of size `W`,
/// and reductions, softmax and macros such as `chunk!` along the axis -1. Their results keep the bound, so such calls
/// can be chained. [`WithLast`] spells a result with another last size.
///
/// ```
/// use tenshape::{nn::Linear, prelude::*, shapes::EndsWith};
///
/// fn residual<S: EndsWith<W>, W: Dim, H: Dim>(up: &Linear<W, H>, down: &Linear<H, W>, x: &Tensor<S>) -> Tensor<S> {
///     x + down.forward(&up.forward(x).gelu())
/// }
///
/// let (up, down) = (Linear::new(dim![4], dim![16]), Linear::new(dim![16], dim![4]));
/// assert_eq!(residual(&up, &down, &ones![4]).size(), [4]);
/// assert_eq!(residual(&up, &down, &ones![2, 7, 4]).size(), [2, 7, 4]);
/// ```
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` does not end with `{W}`",
    label = "its last size must be `{W}`"
)]
pub trait EndsWith<W: Dim>:
    CutAxis<-1, Slice = <Self as EndsWith<W>>::Leading>
    + HasAxis<
        -1,
        Size = W,
        Without = <Self as EndsWith<W>>::Leading,
        Kept = <<Self as EndsWith<W>>::Leading as LeadingAxes>::Then<One>,
    > + HasAxes<(Axis<-1>,), Out = <Self as EndsWith<W>>::Leading>
    + HasAxes<Keepdim<(Axis<-1>,)>, Out = <<Self as EndsWith<W>>::Leading as LeadingAxes>::Then<One>>
    + Broadcast<(W,), Out = Self>
    + Normalize<(W,)>
    + Cat<Self, -1, Out = Self, Added = W>
{
    /// The shape without its last axis.
    type Leading: LeadingAxes<Then<W> = Self>;
}

/// A shape with room for one more axis, such as that of the tokens that an embedding takes.
///
/// ```
/// use tenshape::{nn::{Embedding, Linear}, prelude::*, shapes::LeadingAxes};
///
/// fn logits<L: LeadingAxes>(tokens: &Tensor<L, i64>) -> Tensor<L::Then<dim![100]>> {
///     let (table, head) = (Embedding::new(dim![100], dim![8]), Linear::new(dim![8], dim![100]));
///     head.forward(&table.forward(tokens))
/// }
///
/// assert_eq!(logits(&tensor![[1, 2, 3]]).size(), [1, 3, 100]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot add an axis after shape `{Self}`",
    label = "a shape has at most 8 axes"
)]
pub trait LeadingAxes: Shape {
    /// The shape followed by an axis of size `D`.
    type Then<D: Dim>: EndsWith<D, Leading = Self>;
}

/// The shape `S`, which has the bound [`EndsWith`], with `D` for its last size.
///
/// ```
/// use tenshape::{nn::Linear, prelude::*, shapes::{EndsWith, WithLast}};
///
/// fn classify<S: EndsWith<dim![8]>>(x: &Tensor<S>) -> Tensor<WithLast<S, dim![10]>> {
///     Linear::new(dim![8], dim![10]).forward(x).softmax::<-1>()
/// }
///
/// let _: Tensor<shape![5, 10]> = classify(&ones![5, 8]);
/// ```
pub type WithLast<S, D> = <<S as HasAxis<-1>>::Without as LeadingAxes>::Then<D>;

macro_rules! last_axes {
    ($($leading:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($leading: Dim,)* W: Dim> EndsWith<W> for ($($leading,)* W,) {
            type Leading = ($($leading,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($leading: Dim),*> LeadingAxes for ($($leading,)*) {
            type Then<Last: Dim> = ($($leading,)* Last,);
        }

        last_axes!(@shorter $($leading)*);
    };
    (@shorter) => {};
    (@shorter $first:ident $($rest:ident)*) => { last_axes!($($rest)*); };
}

last_axes!(A B C D E F G);
