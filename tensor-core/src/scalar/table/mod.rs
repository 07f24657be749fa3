//! The op table: each elementwise op is one entry, from which come its kernels, its gradient, and its typed,
//! untyped, in-place and `_out` methods.
//!
//! ```text
//! /// The docs of the typed method.
//! Mul: Element -> Same, [mul, mul_, mul_out] (x, other) {
//!     x * other;
//!     x: |g, other| g * other;
//!     other: |g, x| g * x;
//! }
//! ```
//!
//! - `Mul` names the op in `grad_fn`. `Element`, or a trait such as `Float`, gives the dtypes that it takes. Its result
//!   has the `Same` dtype, is `Real`, or is `Bool`. If it takes complex numbers, `ops::elementwise::complex` says how.
//! - The methods come next, the second and third being optional, and then the operands, `self` first.
//! - The formula is written over any `V` that implements [`Number`](super::Number), or [`Real`](super::Real) for a
//!   `Float` op and for gradients, or [`Bits`](super::Bits) for an `Integer` or `Bitwise` op.
//! - Each operand of a differentiable op has a gradient. Its parameters are the incoming gradient `g`, and any of the
//!   operands and the result `out`; backward saves exactly those. `pass` hands `g` on untouched.
//! - On the CPU, a formula or gradient runs as calls of the loops of its [primitives](super::Primitive), which costs
//!   almost no compile time. `#[compiled]` before it gives it a small vectorised loop of its own for each dtype and
//!   instruction set, which a primitive's entry must have. `#[hot]` gives it loops that are tuned for large tensors and
//!   broadcast operands, at several times the compile time. That is for what the benchmarks or common models spend
//!   their time in.
//! - A marked formula `quick => exact` has two forms. The first is faster, and the second computes the elements for
//!   which the first gives NaN.
//! - A closing `#[refine(rule)]` names a function of `ops::elementwise::rules`, which sees the operands first, and
//!   may refuse them or pick one of the [`variants`].

pub(crate) mod activation;
pub(crate) mod analytic;
pub(crate) mod arithmetic;
pub(crate) mod bitwise;
pub(crate) mod logic;
pub(crate) mod piecewise;
pub(crate) mod rounding;
pub(crate) mod special;
pub(crate) mod trigonometry;
pub(crate) mod variants;

/// Calls `$callback!` with the entries of each family of public ops, after any tokens that follow its name. This
/// pattern matches the entries:
///
/// ```text
/// $($(#[$doc:meta])* $Op:ident: $class:ident -> $output:ident,
///   [$name:ident $(, $in_place:ident $(, $out:ident)?)?] ($x:ident $(, $operand:ident)*) $definition:tt)*
/// ```
macro_rules! op_table {
    ($callback:ident $($first:tt)*) => {
        $crate::scalar::table::arithmetic::entries!($callback $($first)*);
        $crate::scalar::table::rounding::entries!($callback $($first)*);
        $crate::scalar::table::analytic::entries!($callback $($first)*);
        $crate::scalar::table::trigonometry::entries!($callback $($first)*);
        $crate::scalar::table::special::entries!($callback $($first)*);
        $crate::scalar::table::activation::entries!($callback $($first)*);
        $crate::scalar::table::piecewise::entries!($callback $($first)*);
        $crate::scalar::table::logic::entries!($callback $($first)*);
        $crate::scalar::table::bitwise::entries!($callback $($first)*);
    };
}
pub(crate) use op_table;
