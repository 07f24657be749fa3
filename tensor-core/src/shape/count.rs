//! Element counts at the type level: a number times a list of names. Views and products of sizes are checked with them.

use typenum::U1;

use super::{
    fixed::{Billions, Fixed, FixedSize, Millions, NumberOf, Small, Thousands, Trillions},
    names::{Names, Unknown},
    number::{Defined, Number, Product},
    size::{Inferred, Name, Times},
    spelling::Groups,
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

count_fixed!(Thousands<K, U>, Millions<M, K, U>, Billions<B, M, K, U>, Trillions<T, B, M, K, U>);

// The commonest size goes straight to the table, since each step through a trait slows every view.
impl<const N: usize> Count for Fixed<N>
where
    Self: Small,
{
    type Number = NumberOf<N>;
    type Names = ();
}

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
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Count, $($rest: Count),*> Count for ($first, $($rest),*) {
            type Number = count_tuples!(@number $first $($rest)*);
            type Names = count_tuples!(@names $first $($rest)*);
        }
        count_tuples!($($rest)*);
    };
    (@number $only:ident) => { $only::Number };
    (@number $first:ident $($rest:ident)+) => { Product<$first::Number, count_tuples!(@number $($rest)+)> };
    (@names $only:ident) => { $only::Names };
    (@names $first:ident $($rest:ident)+) => { <$first::Names as Names>::Times<count_tuples!(@names $($rest)+)> };
}

count_tuples!(A B C D E F G H);

/// The names of `L` that are left after those of `R` cancel.
pub type NamesLeft<L, R> = <<R as Count>::Names as Names>::Divides<<L as Count>::Names>;

/// Converts a count back to a size type.
pub trait AsSize {
    type Size;
}

impl<C: Count<Number = N, Names = M>, N, M: Scale<N>> AsSize for C {
    type Size = M::Size;
}

/// The size type for the product of this list of names and the number `N`, if that is defined.
pub trait Scale<N> {
    type Size;
}

impl<M: Names, N: Defined> Scale<N> for M {
    type Size = <N::Groups as Groups>::Checked<M::Scaled<N, usize>>;
}
