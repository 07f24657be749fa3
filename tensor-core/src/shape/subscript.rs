//! NumPy's rules for the shape of `x[..]` where a subscript may be a tensor of integers or a mask.
//!
//! A macro cannot see a subscript's type, so it takes each to index one axis. [`Covering`] makes that true of a mask, by
//! merging its axes beforehand. [`Arranging`] then puts the shape of the index tensors among the axes that are left.

use super::{
    axis::{CutAxis, NewAxis},
    broadcast::Broadcast,
    pair::Agree,
    rule::Rule,
    size::Dim,
    tuple::{AsTuple, Concat, Joined, List, Shape, Sizes},
};

/// What a subscript's type says about it.
pub trait IndexKind {
    /// The [`Piece`] that it leaves of an axis of size `D`.
    type On<D>;
    /// The shape of a mask, or else [`NoMask`].
    type Mask;
    /// The shape that it broadcasts with the other subscripts.
    type Positions;
}

pub struct SinglePosition;
pub struct FullRange;
pub struct PartialRange;
pub struct IntegerTensor<I>(I);
pub struct MaskTensor<M>(M);
pub struct NoMask;

macro_rules! kinds {
    ($($kind:ident $(<$shape:ident>)?: |$size:ident| $on:ty, $mask:ty, $positions:ty;)*) => {$(
        impl$(<$shape>)? IndexKind for $kind$(<$shape>)? {
            type On<$size> = $on;
            type Mask = $mask;
            type Positions = $positions;
        }
    )*};
}

kinds! {
    SinglePosition: |D| Picked, NoMask, ();
    FullRange: |D| (D,), NoMask, ();
    PartialRange: |D| (usize,), NoMask, ();
    IntegerTensor<I>: |D| Picked, NoMask, I;
    MaskTensor<M>: |D| Picked, M, (usize,);
}

/// The mask `M` has the sizes of `S` from the axis `DIM` on, or unless `FORWARD`, up to that axis. They become one axis.
pub struct Covering<const DIM: isize, const FORWARD: bool, S, M>(pub S, pub M);

impl<const DIM: isize, const FORWARD: bool, S> Rule for Covering<DIM, FORWARD, S, NoMask> {
    type Out = S;
}

impl<const DIM: isize, const FORWARD: bool, S, M, Rest: NewAxis<DIM>> Rule for Covering<DIM, FORWARD, S, M>
where
    M: Sizes<List: MergedSize + RemoveFrom<S, DIM, FORWARD, Out = Rest>>,
{
    type Out = Rest::Inserted<<M::List as MergedSize>::Out>;
}

/// Removes the axis `DIM` of `S` once for each size in this list, with which it must agree.
pub trait RemoveFrom<S, const DIM: isize, const FORWARD: bool> {
    type Out;
}

impl<S, const DIM: isize, const FORWARD: bool> RemoveFrom<S, DIM, FORWARD> for () {
    type Out = S;
}

impl<S, Init, Last, const DIM: isize> RemoveFrom<S, DIM, true> for (Init, Last)
where
    Init: RemoveFrom<S, DIM, true, Out: CutAxis<DIM, Size: Agree<Last>>>,
{
    type Out = <Init::Out as CutAxis<DIM>>::Slice;
}

impl<S: CutAxis<DIM, Size: Agree<Last>>, Init, Last, const DIM: isize> RemoveFrom<S, DIM, false> for (Init, Last)
where
    Init: RemoveFrom<S::Slice, DIM, false>,
{
    type Out = Init::Out;
}

/// The size that stands for a mask's axes. It is seen only in errors about the other subscripts.
pub trait MergedSize {
    type Out: Dim;
}

impl MergedSize for () {
    type Out = usize;
}

impl<D: Dim> MergedSize for ((), D) {
    type Out = D;
}

impl<Init, A, B> MergedSize for ((Init, A), B) {
    type Out = usize;
}

/// What one subscript leaves in the result: a shape, or [`Picked`].
pub trait Piece {
    type After<P: Placement>: Placement;
}

/// The piece of a position or a tensor, whose axis is gone. NumPy calls these advanced indices.
pub struct Picked;

impl Piece for Picked {
    type After<P: Placement> = P::Pick;
}

impl<S: Sizes> Piece for S {
    type After<P: Placement> = P::Keep<S::List>;
}

/// The axes that the pieces so far have kept, and where those of the index tensors go among them.
pub trait Placement {
    type Keep<Axes: List>: Placement;
    type Pick: Placement;
    type With<Positions: List>: List;
}

/// Nothing has been picked.
pub struct NonePicked<Kept>(Kept);
/// The last piece was picked, and was next to any earlier ones.
pub struct JustPicked<Front>(Front);
/// The picked pieces are together, between these axes.
pub struct PickedBetween<Front, Back>(Front, Back);
/// The picked pieces are apart, so their axes come first.
pub struct PickedApart<Kept>(Kept);

impl<Kept: List> Placement for NonePicked<Kept> {
    type Keep<Axes: List> = NonePicked<Joined<Kept, Axes>>;
    type Pick = JustPicked<Kept>;
    type With<Positions: List> = Kept;
}

impl<Front: List> Placement for JustPicked<Front> {
    type Keep<Axes: List> = PickedBetween<Front, Axes>;
    type Pick = Self;
    type With<Positions: List> = Joined<Front, Positions>;
}

impl<Front: List, Back: List> Placement for PickedBetween<Front, Back> {
    type Keep<Axes: List> = PickedBetween<Front, Joined<Back, Axes>>;
    type Pick = PickedApart<Joined<Front, Back>>;
    type With<Positions: List> = Joined<Joined<Front, Positions>, Back>;
}

impl<Kept: List> Placement for PickedApart<Kept> {
    type Keep<Axes: List> = PickedApart<Joined<Kept, Axes>>;
    type Pick = Self;
    type With<Positions: List> = Joined<Positions, Kept>;
}

/// A list of pieces.
pub trait Pieces {
    type Placed: Placement;
}

impl Pieces for () {
    type Placed = NonePicked<()>;
}

impl<Init: Pieces, Last: Piece> Pieces for (Init, Last) {
    type Placed = Last::After<Init::Placed>;
}

/// The shape of a slice, from its pieces `P` and the shape `I` that its index tensors broadcast to.
pub struct Arranging<P, I>(pub P, pub I);

impl<P: Pieces, I: Sizes> Rule for Arranging<P, I>
where
    <P::Placed as Placement>::With<I::List>: AsTuple,
{
    type Out = <<P::Placed as Placement>::With<I::List> as AsTuple>::Tuple;
}

/// A list of the kinds of the tensors that index the first axes of `S`, as in `index_put`.
pub trait LeadingKinds<S> {
    type Positions;
    /// The axes that they leave.
    type Rest;
}

impl<S> LeadingKinds<S> for () {
    type Positions = ();
    type Rest = S;
}

impl<S, Init: LeadingKinds<S>, Last: IndexKind, Covered: CutAxis<0>> LeadingKinds<S> for (Init, Last)
where
    Covering<0, true, Init::Rest, Last::Mask>: Rule<Out = Covered>,
    Init::Positions: Broadcast<Last::Positions>,
{
    type Positions = <Init::Positions as Broadcast<Last::Positions>>::Out;
    type Rest = Covered::Slice;
}

/// The shape of what [`LeadingKinds`] pick.
pub struct Putting<S, Kinds>(S, Kinds);

impl<S, Kinds: LeadingKinds<S, Rest: Sizes>, Out: Shape> Rule for Putting<S, Kinds>
where
    Kinds::Positions: Concat<Kinds::Rest, Out = Out>,
{
    type Out = Out;
}
