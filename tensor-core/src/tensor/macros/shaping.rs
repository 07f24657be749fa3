//! The macros that reshape, slice and join tensors. They borrow their operands, as `println!` does.

/// `view!(x, sizes..)`: reshapes a tensor. The sizes are written as in [`size!`](crate::size), and one may be `-1`.
///
/// The element counts must be equal, with the same named sizes on both sides. The result shares the buffer, unless the
/// strides require a copy.
///
/// In generic code the counts are compared at `cargo build` if the sizes turn out to be fixed, and otherwise at run
/// time. There a `-1` is what is left after equal sizes cancel, such as `E / H`.
///
/// ```
/// # use tenshape::prelude::*;
/// dims!(Batch);
/// let x = zeros![Batch(2), 768];
/// let heads: Tensor<shape![Batch, 12, 64]> = view!(x, x.shape().0, 12, -1);
/// assert_eq!(heads.size(), [2, 12, 64]);
/// ```
#[macro_export]
macro_rules! view {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate view $($input)* } };
}

/// The same as [`view!`](crate::view).
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(reshape!(arange!(4), 2, -1), tensor![[0, 1], [2, 3]]);
/// ```
#[macro_export]
macro_rules! reshape {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate reshape $($input)* } };
}

/// `unflatten!(x, dim, [sizes])`: splits one axis into several. One of the sizes may be `-1`.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(unflatten!(zeros![2, 12], 1, [3, -1]), zeros![2, 3, 4]);
/// ```
#[macro_export]
macro_rules! unflatten {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate unflatten $($input)* } };
}

/// `permute!(x, axes..)`: reorders the axes.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(permute!(zeros![2, 3, 4], 2, 0, 1), zeros![4, 2, 3]);
/// ```
#[macro_export]
macro_rules! permute {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate permute $($input)* } };
}

/// `expand!(x, sizes..)`: broadcasts a tensor to larger sizes, without a copy. A `-1` keeps that axis's size.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(expand!(tensor![1, 2], 2, -1), tensor![[1, 2], [1, 2]]);
/// ```
#[macro_export]
macro_rules! expand {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate expand $($input)* } };
}

/// `repeat!(x, counts..)`: tiles a tensor `counts` times along each axis. Extra counts add leading axes.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(repeat!(tensor![1, 2], 1, 2), tensor![[1, 2, 1, 2]]);
/// ```
#[macro_export]
macro_rules! repeat {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate repeat $($input)* } };
}

/// `narrow!(x, dim, start, length)`: slices one axis. The length stays in the type even if `start` is a variable.
///
/// ```
/// # use tenshape::prelude::*;
/// let start = 1 + 1;
/// assert_eq!(narrow!(arange!(6), 0, start, 3), tensor![2, 3, 4]);
/// ```
#[macro_export]
macro_rules! narrow {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate narrow $($input)* } };
}

/// `topk!(x, k, dim = -1, largest = true)`: the `k` largest or smallest values along an axis, in order, and their
/// indices.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(topk!(tensor![10, 30, 20], 2), (tensor![30, 20], tensor![1, 2]));
/// ```
#[macro_export]
macro_rules! topk {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate topk $($input)* } };
}

/// `diagonal!(x, offset = 0, dim1 = 0, dim2 = 1)`: takes a diagonal of two axes, which becomes the last axis.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(diagonal!(tensor![[1, 2, 3], [4, 5, 6]], 1), tensor![2, 6]);
/// ```
#[macro_export]
macro_rules! diagonal {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate diagonal $($input)* } };
}

/// `constant_pad_nd!(x, [before, after, ..], value = 0)`: pads a tensor with `value`.
///
/// The first pair of amounts is for the last axis, the next for the axis before it, and so on. A negative amount crops.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(constant_pad_nd!(tensor![[1, 2]], [1, 0, 0, 1], 9), tensor![[9, 1, 2], [9, 9, 9]]);
/// ```
#[macro_export]
macro_rules! constant_pad_nd {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate constant_pad_nd $($input)* } };
}

/// `pad!(x, [before, after, ..], mode = PadMode::Zeros)`: pads a tensor as a [`PadMode`](crate::nn::PadMode) says.
///
/// The amounts are as for [`constant_pad_nd!`](crate::constant_pad_nd!).
///
/// ```
/// # use tenshape::{nn::PadMode, prelude::*};
/// let framed: Tensor<shape![3, 34, 36]> = pad!(ones![3, 32, 32], [2, 2, 1, 1], mode = PadMode::Reflect);
/// assert_eq!(framed, ones![3, 34, 36]);
/// ```
#[macro_export]
macro_rules! pad {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate pad $($input)* } };
}

/// Slices a tensor. Read with `slice!(x[..])`, and write with `slice!(x[..] = value)`, `+=`, `-=`, `*=` or `/=`.
///
/// | Write | Python | The axis |
/// |---|---|---|
/// | `2`, `-1`, `row` | `2`, `-1`, `row` | is removed |
/// | `..` | `:` | stays |
/// | `1..3`, `1..=2`, `-3..`, `..{ N }` | `1:3`, `-3:`, `:N` | has the computed size |
/// | `..seq` | `:seq` | has the type of `seq` |
/// | `start..end`, `range` | `start:end` | is a `usize` |
/// | `..;2` | `::2` | keeps every second element |
/// | `None` | `None` | is added, with size 1 |
/// | `...` | `...` | stands for all the axes that have no index |
/// | `labels`, a tensor of `i64` or `i32` | `labels` | is replaced by the axes of that tensor |
/// | `mask`, a tensor of `bool` | `mask` | and as many more as the mask has, become one `usize` |
///
/// As with Rust's slices, a range must lie within its axis. A literal that is out of range is a compile error. A write
/// changes only `x`, never a clone of it or an earlier slice.
///
/// ```
/// # use tenshape::prelude::*;
/// let mut x = view!(arange!(6), 2, 3);
/// assert_eq!(slice!(x[.., 1..]), tensor![[1, 2], [4, 5]]);
///
/// slice!(x[0, ..;2] = 9);
/// assert_eq!(x, tensor![[9, 1, 9], [3, 4, 5]]);
/// ```
///
/// # Tensors as indices
///
/// They follow NumPy's rules. They are borrowed, and the result is a copy.
///
/// - A negative index counts from the end. One that is out of range panics, before anything is written.
/// - Several tensors broadcast together, and pick one element for each of their positions. A mask counts as the vector of
///   the positions where it is true.
/// - Their common axes take their place. If a range, `None` or `...` stands between two of them, or between one and an
///   integer, those axes come first.
/// - Of several writes to one place, the last stays, even with `+=`. To add them all, use
///   [`index_put`](crate::Tensor::index_put).
///
/// ```
/// # use tenshape::prelude::*;
/// let mut x = tensor![[1, -2, 3], [-4, 5, 6]];
/// assert_eq!(slice!(x[arange!(2), tensor![2, 0]]), tensor![3, -4]);
/// let positive: Tensor<shape![usize], i64> = slice!(x[x.gt(0)]);
/// assert_eq!(positive.to_vec(), [1, 3, 5, 6]);
///
/// slice!(x[x.lt(0)] = 0);
/// slice!(x[.., tensor![-1]] *= 10);
/// assert_eq!(x, tensor![[1, 0, 30], [0, 5, 60]]);
/// ```
#[macro_export]
macro_rules! slice {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate slice $($input)* } };
}

/// `cat!([a, b], dim = 0)`: concatenates tensors along an axis.
///
/// The result's size along `dim` is the sum of the parts': `A + B` for generic sizes, and `2 * C` for two that are `C`. A
/// `Vec` or slice of tensors can be passed in place of the list, and gives a `usize`.
///
/// Along a named axis the parts may differ in length, as when new tokens join a cache. So the result is a `usize`, which
/// [`with_shape`](crate::Tensor::with_shape) can turn back into a name. It is `2 * Seq` if both parts are one variable,
/// or if you annotate it so.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(cat!([tensor![1, 2], tensor![3]]), tensor![1, 2, 3]);
///
/// let rows = vec![zeros![1, 4]; 3];
/// let all: Tensor<shape![usize, 4]> = cat!(rows, dim = 0);
/// assert_eq!(all.size(), [3, 4]);
/// ```
#[macro_export]
macro_rules! cat {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate cat $($input)* } };
}

/// `stack!([a, b], dim = 0)`: joins tensors of the same shape along a new axis.
///
/// A `Vec` or slice of tensors can be passed in place of the list. The new size is then a `usize`.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(stack!([tensor![1, 2], tensor![3, 4]], dim = 1), tensor![[1, 3], [2, 4]]);
/// ```
#[macro_export]
macro_rules! stack {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate stack $($input)* } };
}

/// Splits a tensor along an axis.
///
/// - `split!(x, [1, 3], dim = 0)` gives a tuple of pieces with these sizes.
/// - `split!(x, 2, dim = 0)` gives a `Vec` of pieces of this size. If the last may be shorter, their size is a `usize`.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(split!(arange!(4), [1, 3]), (tensor![0], tensor![1, 2, 3]));
/// assert_eq!(split!(arange!(4), 2), [tensor![0, 1], tensor![2, 3]]);
/// ```
#[macro_export]
macro_rules! split {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate split $($input)* } };
}

/// `chunk!(x, count, dim = 0)`: splits a tensor into an array of `count` chunks, or a `Vec` if `count` is a variable.
///
/// A fixed size must be divisible by `count`. So must a generic size `C`, which gives chunks of `C / count`. If
/// the types do not show whether another size is divisible, the chunks' size is a `usize`, and the last may be shorter.
///
/// ```
/// # use tenshape::prelude::*;
/// let [query, key, value] = chunk!(arange!(6), 3, dim = -1);
/// assert_eq!((query, key, value), (tensor![0, 1], tensor![2, 3], tensor![4, 5]));
/// ```
#[macro_export]
macro_rules! chunk {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate chunk $($input)* } };
}

/// `unbind!(x, dim = 0)`: splits a tensor into an array of its slices along an axis, whose size must be fixed.
///
/// For any other size, the method [`unbind`](crate::Tensor::unbind) gives a `Vec`.
///
/// ```
/// # use tenshape::prelude::*;
/// let [sources, targets] = unbind!(tensor![[0, 1, 2], [1, 2, 0]]);
/// assert_eq!((sources, targets), (tensor![0, 1, 2], tensor![1, 2, 0]));
/// ```
#[macro_export]
macro_rules! unbind {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate unbind $($input)* } };
}

/// Einstein summation, with the equation checked against the shapes at compile time.
///
/// Each axis is a letter, or a word if the names are separated by spaces. `...` stands for any number of axes, and an
/// index may repeat within an operand. Without `->`, the result has the indices that appear once, in alphabetical
/// order.
///
/// ```
/// # use tenshape::prelude::*;
/// let m = tensor![[1, 2], [3, 4]];
/// assert_eq!(einsum!("ij,jk->ik", m, m), m.matmul(&m));
/// assert_eq!(einsum!("row col, col -> row", m, tensor![1, 1]), tensor![3, 7]);
/// assert_eq!(einsum!("ii", m).item(), 5);
/// ```
#[macro_export]
macro_rules! einsum {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate einsum $($input)* } };
}

/// Splits, reorders and merges axes, in the notation of einops, checked at compile time.
///
/// Parentheses group several axes into one, `1` is an axis of size 1, and `...` stands for any number of axes. To split
/// an axis, give the sizes of all its parts but one after the pattern, as in `h = 12`.
///
/// ```
/// # use tenshape::prelude::*;
/// dims!(Batch, Seq);
/// let x = zeros![Batch(2), Seq(5), 768];
/// let heads: Tensor<shape![Batch, 12, Seq, 64]> = rearrange!(x, "b s (h d) -> b h s d", h = 12);
/// assert_eq!(rearrange!(heads, "b h s d -> b s (h d)"), x);
/// ```
#[macro_export]
macro_rules! rearrange {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate rearrange $($input)* } };
}
