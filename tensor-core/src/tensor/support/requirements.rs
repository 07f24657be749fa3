//! The error messages of the macros: one trait for each requirement that a macro puts on its arguments.
//!
//! All these traits work alike. `Self` is a shape rule, and `Out` is its result. The other parameters exist only to
//! appear in the message.

use super::never;
use crate::shape::{Ask, Decide};

/// Carries a number into a message.
pub struct Int<const N: isize>;

/// Carries a letter of a pattern into a message.
pub struct Letter<const C: char>;

macro_rules! requirements {
    ($(
        $name:ident[$($value:ident),* $(; $letter:ident)?]($($shown:ident),*): $message:literal, $label:literal;
    )*) => {$(
        #[diagnostic::on_unimplemented(message = $message, label = $label)]
        pub trait $name<$(const $value: isize,)* $(const $letter: char,)? $($shown),*>: Sized {
            type Out;

            /// The rule is the last argument, so that every type in the message has been inferred when it fails.
            fn check($(_: Int<$value>,)* $(_: Letter<$letter>,)? $(_: $shown,)* _: Self) -> Self::Out {
                never()
            }
        }

        #[diagnostic::do_not_recommend]
        impl<Q, Out, $(const $value: isize,)* $(const $letter: char,)? $($shown),*>
            $name<$($value,)* $($letter,)? $($shown),*> for Q
        where
            Ask<Q>: Decide<Out = Out>,
        {
            type Out = Out;
        }
    )*};
}

requirements! {
    CombineSizes[](L, R):
        "cannot compute a size from `{L}` and `{R}`",
        "a fixed size has at most 15 digits";
    SubtractSizes[](L, R):
        "cannot subtract `{R}` from the size `{L}`",
        "the result would be negative";
    DivideSizes[](L, R):
        "cannot divide the size `{L}` by `{R}`",
        "the divisor must not be 0, and must leave no remainder unless you write `floor(a / b)`";

    ViewAs[](S, To):
        "cannot view shape `{S}` as `{To}`",
        "the element counts differ";
    ViewInferring[](S, To):
        "cannot view shape `{S}` as `{To}`",
        "no one size for the -1 makes the element counts equal";
    ReshapeTo[](S, To):
        "cannot reshape shape `{S}` to `{To}`",
        "the element counts differ";
    ReshapeInferring[](S, To):
        "cannot reshape shape `{S}` to `{To}`",
        "no one size for the -1 makes the element counts equal";
    UnflattenInto[DIM](S, To):
        "cannot unflatten axis {DIM} of shape `{S}` into `{To}`",
        "these do not multiply to the size of the axis";
    ExpandTo[](S, To):
        "cannot expand shape `{S}` to `{To}`",
        "counting from the right, only a 1 can grow";
    ExpandKeeping[](S, To):
        "cannot expand shape `{S}` to `{To}`",
        "a -1 keeps a size, so it cannot stand for a new axis";
    RepeatBy[](S, Counts):
        "cannot repeat shape `{S}` by `{Counts}`",
        "it needs a count for each axis";

    NarrowFrom[DIM, START](S, Length):
        "cannot narrow axis {DIM} of shape `{S}` to the length `{Length}`, starting at {START}",
        "this does not fit in the axis";
    NarrowTo[DIM](S, Length):
        "cannot narrow axis {DIM} of shape `{S}` to the length `{Length}`",
        "this does not fit in the axis";
    TakeTop[DIM](S, K):
        "cannot take the top `{K}` along axis {DIM} of shape `{S}`",
        "the axis has fewer elements than this";
    TakeDiagonal[FIRST, SECOND](S):
        "cannot take a diagonal over axes {FIRST} and {SECOND} of shape `{S}`",
        "these must be two different axes of the shape";
    PadAxes[COUNT](S):
        "cannot pad {COUNT} axes of shape `{S}`",
        "there are more pairs of amounts than axes";
    CropBy[DIM, AMOUNT](S):
        "cannot pad axis {DIM} of shape `{S}` by -{AMOUNT}",
        "this crops more than the axis holds";

    StackWith[](S, R):
        "cannot stack shapes `{S}` and `{R}`",
        "every tensor must have the same shape";
    SplitInto[DIM](S, Sizes):
        "cannot split axis {DIM} of shape `{S}` into `{Sizes}`",
        "these must add up to the size of the axis";
    ChunkInto[DIM](S, Count):
        "cannot cut axis {DIM} of shape `{S}` into `{Count}` equal chunks",
        "this does not divide the size of the axis: for unequal pieces, use `split!`";
    UnbindAxis[DIM](S):
        "cannot unbind axis {DIM} of shape `{S}` into an array",
        "the axis needs a fixed size, of at most 4096: for a `Vec`, use the method `unbind`";

    SliceAxes[COUNT](S):
        "cannot slice shape `{S}` with {COUNT} indices",
        "there are more indices than axes";
    SliceMask[DIM](S, Mask):
        "cannot slice shape `{S}` at axis {DIM} with a mask of shape `{Mask}`",
        "a mask must have the sizes of the axes that it covers";
    SliceTensors[](A, B):
        "cannot slice with indices of shapes `{A}` and `{B}`",
        "the tensors of indices must broadcast together";
    SliceRank[]():
        "cannot make a slice of more than 8 axes",
        "a shape has at most 8 axes";
    SliceAt[DIM, INDEX](S):
        "cannot slice axis {DIM} of shape `{S}` at the index {INDEX}",
        "this is out of bounds";
    SliceRange[DIM, START, END](S):
        "cannot slice axis {DIM} of shape `{S}` with the range {START}..{END}",
        "a range must lie within the axis, and run forwards";
    SliceRangeInclusive[DIM, START, END](S):
        "cannot slice axis {DIM} of shape `{S}` with the range {START}..={END}",
        "a range must lie within the axis, and run forwards";
    SliceRangeFrom[DIM, START](S):
        "cannot slice axis {DIM} of shape `{S}` with the range {START}..",
        "a range must lie within the axis";
    SliceWithin[DIM](S):
        "cannot slice axis {DIM} of shape `{S}` with this range",
        "a range must lie within the axis";

    EinsumAxes[OPERAND, COUNT](S):
        "cannot take this einsum: operand {OPERAND} has shape `{S}`, but the equation gives it {COUNT} indices",
        "each axis needs one index, unless a `...` stands for it";
    EinsumRepeats[OPERAND](A, B):
        "cannot take this einsum: an index repeats in operand {OPERAND}, with the sizes `{A}` and `{B}`",
        "an index that repeats must have one size";
    EinsumLetter[FIRST, OPERAND; INDEX](A, B):
        "cannot take this einsum: the index {INDEX} is `{A}` in operand {FIRST} but `{B}` in operand {OPERAND}",
        "the sizes must be equal, or one of them 1";
    EinsumWord[FIRST, OPERAND, DIM](A, B):
        "cannot take this einsum: axis {DIM} of operand {OPERAND} is `{B}`, but its index is `{A}` in operand {FIRST}",
        "the sizes must be equal, or one of them 1";
    EinsumEllipsis[FIRST, OPERAND](A, B):
        "cannot take this einsum: `...` is `{A}` in operand {FIRST} but `{B}` in operand {OPERAND}",
        "these shapes must broadcast";

    RearrangeAxes[COUNT](S):
        "cannot rearrange shape `{S}` by a pattern that names {COUNT} axes",
        "the left side needs a name or a group for each axis, unless a `...` stands for it";
    RearrangeDividing[DIM](S, Given):
        "cannot rearrange shape `{S}`: `{Given}` does not divide the size of axis {DIM}",
        "the sizes given for a group must divide its axis";
    RearrangeMatching[DIM](S, Given):
        "cannot rearrange shape `{S}`: the pattern takes axis {DIM} for `{Given}`",
        "what the pattern says of an axis must match its size";
}
