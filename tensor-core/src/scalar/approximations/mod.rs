//! Functions with no branch, table or call, so that loops over them vectorise.
//!
//! Each polynomial is a minimax fit on the interval that its comment gives. Every step is a correctly rounded
//! operation, so all instruction sets give the same bits. A `quick_` function gives NaN for the rare arguments that
//! it cannot handle.

/// Evaluates a polynomial, given from its constant term up, by Horner's rule.
macro_rules! polynomial {
    ($x:ident; $last:expr) => { $last };
    ($x:ident; $first:expr, $($rest:expr),+) => { $x.mul_add(polynomial!($x; $($rest),+), $first) };
}

pub(super) mod double;
mod shared;
pub(super) mod single;
