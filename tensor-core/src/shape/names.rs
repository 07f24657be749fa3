//! The names in a product of sizes, as a sorted list, so that `Batch * Seq` and `Seq * Batch` are one type.

use typenum::{B0, B1, Equal, Greater, Less, U1, UInt, UTerm};

use super::{
    arithmetic::Concrete,
    fixed::Fixed,
    number::{Minus, Number, Undefined},
    size::{Name, Times},
    spelling::{Spell, Spelled},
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
    /// `Then` if there are no names, and `Else` if there are.
    type SizeIfEmpty<Then: Concrete, Else: Concrete>: Concrete;
    /// The size that is `First` times these names.
    type Behind<First: Concrete>: Concrete;
    /// The size that is `N` times these names. It is `Else` if no size equals `N`, and `usize` if the names are not
    /// listed.
    type Scaled<N: Number, Else: Concrete>: Concrete;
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
    type SizeIfEmpty<Then: Concrete, Else: Concrete> = Then;
    type Behind<First: Concrete> = First;
    type Scaled<N: Number, Else: Concrete> = Spelled<N, Else>;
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
    type SizeIfEmpty<Then: Concrete, Else: Concrete> = Else;
    type Behind<D: Concrete> = Times<D, Rest::Behind<First>>;
    // The three cases are a number above 1, the number 1, and a number that is 0 or undefined.
    type Scaled<N: Number, Else: Concrete> = <Minus<N, U1> as Spell>::ConcreteCase<
        Self::Behind<Spelled<N, Else>>,
        Rest::Behind<First>,
        N::ConcreteCase<Else, Fixed<0>, Else>,
    >;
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
            type SizeIfEmpty<Then: Concrete, Else: Concrete> = Else;
            type Behind<First: Concrete> = usize;
            type Scaled<N: Number, Else: Concrete> = usize;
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
