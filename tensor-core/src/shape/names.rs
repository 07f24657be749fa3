//! The names in a product of sizes, as a sorted list, so that `Batch * Seq` and `Seq * Batch` are one type.

use typenum::{B0, B1, Equal, Greater, Less, U1, UInt, UTerm};

use super::{
    number::{Number, Undefined},
    size::Name,
};

/// Replaces the list of names when a product has a `usize` factor, and so can only be checked at run time.
pub struct Unknown;

/// A list `(First, Rest)` of names, sorted by id. It can also be [`Unknown`], or [`Undefined`] after a division by a
/// name that was not in the list.
pub trait Names {
    type With<N: Name>: Names;
    type Without<N: Name>: Names;
    /// `Self * R`
    type Times<R: Names>: Names;
    /// `L / Self`
    type Divides<L: Names>: Names;
    /// Selects `Listed`, `IfUnknown` or `IfUndefined`, according to what `Self` is.
    type Case<Listed, IfUnknown, IfUndefined>;
    /// `Self` if it is empty or unknown, and undefined if a name is left.
    type Cancelled: Names;
    /// `M` if there are no names, and [`Unknown`] if there are.
    type NamesIfEmpty<M: Names>: Names;
    /// `N` if there are no names. Otherwise 1, which is the number that accompanies [`Unknown`].
    type NumberIfEmpty<N: Number>: Number;
}

impl Names for () {
    type With<N: Name> = (N, ());
    type Without<N: Name> = Undefined;
    type Times<R: Names> = R;
    type Divides<L: Names> = L;
    type Case<Listed, IfUnknown, IfUndefined> = Listed;
    type Cancelled = ();
    type NamesIfEmpty<M: Names> = M;
    type NumberIfEmpty<N: Number> = N;
}

impl<First: Name, Rest: Names> Names for (First, Rest) {
    type With<N: Name> = <OrderOf<N, First> as Order>::Insert<N, First, Rest>;
    type Without<N: Name> = <OrderOf<N, First> as Order>::Remove<N, First, Rest>;
    type Times<R: Names> = <Rest::Times<R> as Names>::With<First>;
    type Divides<L: Names> = <Rest::Divides<L> as Names>::Without<First>;
    type Case<Listed, IfUnknown, IfUndefined> = Listed;
    type Cancelled = Undefined;
    type NamesIfEmpty<M: Names> = Unknown;
    type NumberIfEmpty<N: Number> = U1;
}

macro_rules! absorbing {
    ($($names:ty => $case:ident),*) => {$(
        impl Names for $names {
            type With<N: Name> = Self;
            type Without<N: Name> = Self;
            type Times<R: Names> = Self;
            type Divides<L: Names> = Self;
            type Case<Listed, IfUnknown, IfUndefined> = $case;
            type Cancelled = Self;
            type NamesIfEmpty<M: Names> = Unknown;
            type NumberIfEmpty<N: Number> = U1;
        }
    )*};
}

absorbing!(Unknown => IfUnknown, Undefined => IfUndefined);

type OrderOf<A, B> = <<A as Name>::Id as NameId>::Compare<<B as Name>::Id>;

/// Inserts or removes the name `N`, given how it compares with the first name of a list.
pub trait Order {
    type Insert<N: Name, First: Name, Rest: Names>: Names;
    type Remove<N: Name, First: Name, Rest: Names>: Names;
}

impl Order for Less {
    type Insert<N: Name, First: Name, Rest: Names> = (N, (First, Rest));
    type Remove<N: Name, First: Name, Rest: Names> = Undefined;
}

impl Order for Equal {
    type Insert<N: Name, First: Name, Rest: Names> = (N, (First, Rest));
    type Remove<N: Name, First: Name, Rest: Names> = Rest;
}

impl Order for Greater {
    type Insert<N: Name, First: Name, Rest: Names> = (First, Rest::With<N>);
    type Remove<N: Name, First: Name, Rest: Names> = <Rest::Without<N> as Names>::With<First>;
}

/// The id of a name: a string of bits of a fixed length. Ids are compared from the outermost bit, so comparing two
/// different names usually takes only a few steps.
pub trait NameId {
    type Compare<R: NameId>: Order;
    /// How an id that starts with 0 and continues with `Rest` compares with `Self`.
    type AgainstZero<Rest: NameId>: Order;
    /// How an id that starts with 1 and continues with `Rest` compares with `Self`.
    type AgainstOne<Rest: NameId>: Order;
}

impl NameId for UTerm {
    type Compare<R: NameId> = Equal;
    type AgainstZero<Rest: NameId> = Greater;
    type AgainstOne<Rest: NameId> = Greater;
}

impl<Tail: NameId> NameId for UInt<Tail, B0> {
    type Compare<R: NameId> = R::AgainstZero<Tail>;
    type AgainstZero<Rest: NameId> = Rest::Compare<Tail>;
    type AgainstOne<Rest: NameId> = Greater;
}

impl<Tail: NameId> NameId for UInt<Tail, B1> {
    type Compare<R: NameId> = R::AgainstOne<Tail>;
    type AgainstZero<Rest: NameId> = Less;
    type AgainstOne<Rest: NameId> = Rest::Compare<Tail>;
}
