//! The macros that reshape, cut and join tensors. They borrow their operands, as `println!` does.

/// The same elements in another shape, whose sizes are written as in [`size!`](crate::size). One of them may be `-1`.
///
/// The element counts must be equal, and names must cancel. The buffer is shared unless the strides require a copy. In
/// generic code the counts are compared when the program is built, or else when it runs, and a `-1` is a `usize` unless
/// an annotation says what it is.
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

/// `unflatten!(x, dim, [sizes])`: one axis as several. One of the sizes may be `-1`.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(unflatten!(zeros![2, 12], 1, [3, -1]), zeros![2, 3, 4]);
/// ```
#[macro_export]
macro_rules! unflatten {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate unflatten $($input)* } };
}

/// `permute!(x, axes..)`: the axes in another order.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(permute!(zeros![2, 3, 4], 2, 0, 1), zeros![4, 2, 3]);
/// ```
#[macro_export]
macro_rules! permute {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate permute $($input)* } };
}

/// `expand!(x, sizes..)`: a tensor broadcast to larger sizes, without a copy. A `-1` keeps the size that is there.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(expand!(tensor![1, 2], 2, -1), tensor![[1, 2], [1, 2]]);
/// ```
#[macro_export]
macro_rules! expand {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate expand $($input)* } };
}

/// `repeat!(x, counts..)`: a tensor tiled so many times along each axis. Extra counts add axes in front.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(repeat!(tensor![1, 2], 1, 2), tensor![[1, 2, 1, 2]]);
/// ```
#[macro_export]
macro_rules! repeat {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate repeat $($input)* } };
}

/// `narrow!(x, dim, start, length)`: part of one axis. The length stays in the type even if the start is a variable.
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

/// `diagonal!(x, offset = 0, dim1 = 0, dim2 = 1)`: a diagonal of two axes, which becomes the last axis.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(diagonal!(tensor![[1, 2, 3], [4, 5, 6]], 1), tensor![2, 6]);
/// ```
#[macro_export]
macro_rules! diagonal {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate diagonal $($input)* } };
}

/// `constant_pad_nd!(x, [before, after, ..], value = 0)`: a tensor padded with a number.
///
/// The pairs of amounts start at the last axis. A negative amount crops.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(constant_pad_nd!(tensor![[1, 2]], [1, 0, 0, 1], 9), tensor![[9, 1, 2], [9, 9, 9]]);
/// ```
#[macro_export]
macro_rules! constant_pad_nd {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate constant_pad_nd $($input)* } };
}

/// Part of a tensor, to read with `slice!(x[..])`, or to write with `slice!(x[..] = value)` or `+=`, `-=`, `*=` and
/// `/=`.
///
/// | Write | Python | The axis |
/// |---|---|---|
/// | `2`, `-1`, `row` | `2`, `-1`, `row` | is removed |
/// | `..` | `:` | stays |
/// | `1..3`, `1..=2`, `-3..`, `..{ N }` | `1:3`, `-3:`, `:N` | has the computed size |
/// | `..seq` | `:seq` | has the type of `seq` |
/// | `start..end`, `range` | `start:end` | is a `usize` |
/// | `..;2` | `::2` | keeps every second place |
/// | `None` | `None` | is added, with the size 1 |
/// | `...` | `...` | stands for all those not named |
///
/// As with Rust's slices, a range must lie within its axis. A literal that does not is a compile error. A write changes
/// only the tensor that it names, never a clone or an earlier slice.
///
/// ```
/// # use tenshape::prelude::*;
/// let mut x = view!(arange!(6), 2, 3);
/// assert_eq!(slice!(x[.., 1..]), tensor![[1, 2], [4, 5]]);
///
/// slice!(x[0, ..;2] = 9);
/// assert_eq!(x, tensor![[9, 1, 9], [3, 4, 5]]);
/// ```
#[macro_export]
macro_rules! slice {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate slice $($input)* } };
}

/// `cat!([a, b], dim = 0)`: tensors joined along an axis.
///
/// Fixed sizes add up. Along any other axis the size is a `usize`, which [`with_shape`](crate::Tensor::with_shape) can
/// name again. So it is for a `Vec` or slice of tensors, which can stand for the list.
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

/// `stack!([a, b], dim = 0)`: tensors of one shape, joined along a new axis.
///
/// A `Vec` or slice of tensors can stand for the list. The new size is then a `usize`.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(stack!([tensor![1, 2], tensor![3, 4]], dim = 1), tensor![[1, 3], [2, 4]]);
/// ```
#[macro_export]
macro_rules! stack {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate stack $($input)* } };
}

/// A tensor cut along an axis.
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

/// `chunk!(x, count, dim = 0)`: a tensor cut into an array of pieces, or a `Vec` if the count is a variable.
///
/// A fixed size must divide evenly. If the types cannot tell that it does, the pieces' size is a `usize`.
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

/// Products and sums over axes, in Einstein's notation, checked at compile time.
///
/// Each axis is a letter, or a word if the words have spaces between them. `...` stands for any number of axes, and an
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
/// Parentheses group several axes into one, `1` is an axis of that size, and `...` stands for any number of axes. Where
/// an axis is split, the sizes of all its parts but one follow the pattern.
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
