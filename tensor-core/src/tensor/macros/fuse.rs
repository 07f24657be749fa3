//! `fuse!`.

/// Computes an elementwise formula in one pass over memory, with no temporary tensors. Its gradient is one more pass.
///
/// ```
/// # use tenshape::prelude::*;
/// let (x, y) = (randn![300, 70], randn![300, 70]);
/// let w = randn![70, requires_grad = true];
///
/// let loss: Tensor<shape![]> = fuse!((0.5 * ((w * x).tanh() - y).square()).mean());
/// loss.backward();
/// assert_eq!(w.grad().unwrap().size(), [70]);
/// ```
///
/// The macro borrows its tensors, so they need no `&`. Shapes and dtypes are checked as they are outside it.
///
/// | In a formula | Means |
/// |---|---|
/// | `x`, `self.w`, `xs[0]`, `0.5`, `n as f64` | A tensor or a number. Arithmetic on numbers alone is done once |
/// | `{ x.t() }` | Any Rust expression, which is evaluated first |
/// | `+ - * / %`, `x.tanh()`, `x.clamp(0, 1)` | Any elementwise op. Another method is a compile error |
/// | `< <= > >= == !=`, and `& \| ^ ! << >>` | Comparisons, logic on masks, and ops on the bits of integers |
/// | `if mask { a } else { b }` | `mask.where_cond(a, b)`. The condition may also be a plain `bool` |
/// | `let z = ..;` | A name for a value |
/// | A final `.sum()` or `.mean()` | A reduction over all the elements |
///
/// ```
/// # use tenshape::prelude::*;
/// let x = tensor![-3.0, 0.5, 2.0];
/// let huber = fuse! {
///     let size = x.abs();
///     if size < 1 { 0.5 * x.square() } else { size - 0.5 }
/// };
/// assert_eq!(huber, tensor![2.5, 0.125, 1.5]);
/// ```
///
/// Instead of a result, a formula can have assignments, which update tensors in place and in order. They follow the
/// rules of the other in-place ops, so updating a leaf that requires a gradient needs [`no_grad`](crate::no_grad).
///
/// ```
/// # use tenshape::prelude::*;
/// let (mut weight, mut velocity, gradient) = (ones![2], ones![2], tensor![0.5, 1.5]);
/// fuse! {
///     velocity = 0.5 * velocity + gradient;
///     weight -= 0.25 * velocity;
/// }
/// assert_eq!((weight, velocity), (tensor![0.75, 0.5], tensor![1.0, 2.0]));
/// ```
///
/// A formula of [`DynTensor`](crate::DynTensor)s gives a `Result`.
///
/// `f16` and `bf16` values stay in `f32` between ops, so they are rounded once, at the end.
///
/// Two cases are not fused, and run op by op: a backward pass with `create_graph`, and a formula in which an integer
/// division, shift, `pow` or `clamp` depends on values that the formula itself computes.
#[macro_export]
macro_rules! fuse {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate fuse $($input)* } };
}
