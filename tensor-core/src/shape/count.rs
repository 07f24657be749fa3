//! Element counts at the type level: a number times a list of names. Views and products of sizes are checked with them.

use typenum::{U1, UInt, UTerm};

use super::{
    fixed::{Billions, Fixed, FixedSize, Millions, Spell, Thousands, Trillions},
    names::{Names, Unknown},
    number::{Number, Product},
    size::{Inferred, Name, Times},
};

/// A size or a tuple of sizes, expressed as the product of a number and some names.
///
/// Every concrete size implements this, but a parameter `D: Dim` does not. So the bound also detects generic code.
pub trait Count {
    type Number: Number;
    type Names: Names;
}

macro_rules! count_fixed {
    ($($name:ident<$($group:ident),*>),*) => {$(
        impl<$(const $group: usize),*> Count for $name<$($group),*>
        where
            Self: FixedSize,
        {
            type Number = <Self as FixedSize>::Number;
            type Names = ();
        }
    )*};
}

count_fixed!(Fixed<N>, Thousands<K, U>, Millions<M, K, U>, Billions<B, M, K, U>, Trillions<T, B, M, K, U>);

impl<N: Name> Count for N {
    type Number = U1;
    type Names = (N, ());
}

impl Count for usize {
    type Number = U1;
    type Names = Unknown;
}

impl<A: Count, B: Count> Count for Times<A, B> {
    type Number = <(A, B) as Count>::Number;
    type Names = <(A, B) as Count>::Names;
}

impl Count for Inferred<-1> {
    type Number = U1;
    type Names = ();
}

impl Count for () {
    type Number = U1;
    type Names = ();
}

macro_rules! count_tuples {
    ($only:ident) => {
        impl<$only: Count> Count for ($only,) {
            type Number = $only::Number;
            type Names = $only::Names;
        }
    };
    ($first:ident $($rest:ident)+) => {
        impl<$first: Count, $($rest: Count),+> Count for ($first, $($rest),+) {
            type Number = Product<$first::Number, <($($rest,)+) as Count>::Number>;
            type Names = <$first::Names as Names>::Times<<($($rest,)+) as Count>::Names>;
        }
        count_tuples!($($rest)+);
    };
}

count_tuples!(A B C D E F G H);

/// Converts a count back to a size type.
#[diagnostic::on_unimplemented(
    message = "cannot compute the product of the sizes `{Self}`",
    label = "generic code cannot compute a size's type: make the product one more parameter, or a `usize`"
)]
pub trait AsSize {
    type Size;
}

#[diagnostic::do_not_recommend]
impl<C, N, M: Scale<N>> AsSize for C
where
    // With the bound on `C` itself, rustc would report that bound instead of the message above.
    (C,): Count<Number = N, Names = M>,
{
    type Size = M::Size;
}

/// The product of two sizes or tuples of sizes, as `shape![Batch * Seq]` writes it.
pub type ProductOf<L, R> = <(L, R) as AsSize>::Size;

/// The size type for the product of this list of names and the number `N`.
pub trait Scale<N> {
    type Size;
}

impl<N> Scale<N> for Unknown {
    type Size = usize;
}

impl<N: Spell> Scale<N> for () {
    type Size = N::Size;
}

impl<First, Rest> Scale<UTerm> for (First, Rest) {
    type Size = Fixed<0>;
}

impl<Only> Scale<U1> for (Only, ()) {
    type Size = Only;
}

impl<First, Second, Rest> Scale<U1> for (First, (Second, Rest))
where
    (Second, Rest): Scale<U1>,
{
    type Size = Times<First, <(Second, Rest) as Scale<U1>>::Size>;
}

impl<First, Rest, High, A, B> Scale<UInt<UInt<High, A>, B>> for (First, Rest)
where
    Self: Scale<U1>,
    UInt<UInt<High, A>, B>: Spell,
{
    type Size = Times<<UInt<UInt<High, A>, B> as Spell>::Size, <Self as Scale<U1>>::Size>;
}
