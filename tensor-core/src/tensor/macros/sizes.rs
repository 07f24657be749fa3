//! The macros for writing sizes, shapes and axes.

/// A shape, as a type.
///
/// | Write | For |
/// |---|---|
/// | `768` | a fixed size |
/// | `{ HIDDEN }`, `{ 4 * HIDDEN }` | a fixed size from constants, but not from const parameters |
/// | `Batch` | a name from [`dims!`](crate::dims), or a parameter `Batch: Dim` |
/// | `Batch * Seq`, `2 * Seq` | a product; the order of the names does not affect the type |
/// | `4 * W`, `S - 1`, `E / H`, `floor((H + 1) / 2)` | arithmetic on any sizes: see [`dim!`](crate::dim) |
/// | `usize` | any size, checked at run time |
/// | `..S` | all the sizes of the shape `S` |
///
/// ```
/// # use tenshape::prelude::*;
/// dims!(Batch, Seq);
/// const HIDDEN: usize = 768;
///
/// let x: Tensor<shape![Batch, Seq, { HIDDEN }]> = zeros![Batch(2), Seq(5), 768];
/// let rows: Tensor<shape![Batch * Seq, 768]> = view!(x, -1, 768);
/// assert_eq!(rows.size(), [10, 768]);
/// ```
#[macro_export]
macro_rules! shape {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate shape $($input)* } };
}

/// One size. As a type it takes any size that [`shape!`](crate::shape) does, and as a value, any that
/// [`size!`](crate::size) does.
///
/// A constant needs braces, as in `dim![{ HIDDEN }]`. A variable's name must start with a lower-case letter, and a
/// type's must not.
///
/// Sizes take `+`, `-`, `*`, `/` and `floor(a / b)`, also in generic code. Fixed sizes give a fixed size, names multiply
/// and cancel, and anything else gives a `usize`. A size cannot be negative, and `/` cannot leave a remainder, except
/// that a plain `usize` outside generic code rounds down as it does in Rust. Two generic sizes are equal only if they
/// are spelled alike, apart from where the literals stand.
///
/// ```
/// # use tenshape::prelude::*;
/// let vocabulary: dim![50257] = dim![50257];
/// assert_eq!(zeros![vocabulary, 2].size(), [50257, 2]);
///
/// dims!(Heads);
/// let heads = Heads(12);
/// let width: dim![Heads * 64] = dim![heads * 64];
/// assert_eq!(width.size(), 768);
///
/// fn inner<W: Dim>(width: W) -> dim![8 * W / 3] {
///     dim![8 * width / 3]
/// }
/// let _: dim![2048] = inner(dim![768]);
/// ```
#[macro_export]
macro_rules! dim {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate dim $($input)* } };
}

/// A shape, as a value. Every macro that takes sizes uses this syntax.
///
/// | Write | For |
/// |---|---|
/// | `768`, `{ HIDDEN }` | a fixed size |
/// | `Batch(2)`, `batch` | a value of a name, or of any other [`Dim`](crate::Dim) |
/// | `batch * seq`, `width / 2`, `seq + 1` | arithmetic on sizes, as in [`dim!`](crate::dim) |
/// | `rows`, `n + 1`, `2 + 2` | any `usize`, checked at run time |
/// | `..shape` | all the sizes of a shape |
///
/// ```
/// # use tenshape::prelude::*;
/// dims!(Batch);
/// let image = size![3, 32, 32];
/// let batch: shape![Batch, 3, 32, 32] = size![Batch(8), ..image];
/// assert_eq!(zeros![..batch].size(), [8, 3, 32, 32]);
/// ```
#[macro_export]
macro_rules! size {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate size $($input)* } };
}

/// Declares names for sizes that are known only at run time. Each is a tuple struct around a `usize`.
///
/// Each name is a distinct type, so passing a `Batch` for a `Seq` is a compile error. At run time, all the values of
/// one name in an op must be equal. A named size never broadcasts, even when it is 1. The values of names
/// take `*` and `/`, so `Heads(12) * Depth(64)` is a `dim![Heads * Depth]`.
///
/// A name may have attributes, and is `pub` unless you give it another visibility.
///
/// ```
/// # use tenshape::prelude::*;
/// dims!(Batch, Seq);
///
/// let tokens = zeros![Batch(2), Seq(7)];
/// assert_eq!(tokens.t().shape(), (Seq(7), Batch(2)));
/// ```
#[macro_export]
macro_rules! dims {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate dims $($input)* } };
}

/// A list of axes, by number or by name, for [`flip`](crate::Tensor::flip) and the methods that end in `_dims`.
///
/// A name is the type of a size: one from [`dims!`](crate::dims), a parameter `W: Dim`, a formula, or any `dim![..]`. The
/// shape must have it exactly once. With `; keepdim` after the list, a reduction keeps each axis with size 1.
///
/// ```
/// # use tenshape::prelude::*;
/// dims!(Batch, Seq);
/// let x = ones![Batch(2), Seq(3), 4];
/// assert_eq!(x.sum_dims(axes![Batch, -1]), full!([Seq(3)], 8.0));
/// assert_eq!(x.sum_dims(axes![0, -1; keepdim]), full!([1, Seq(3), 1], 8.0));
/// assert_eq!(x.cumsum_dims(axes![Seq]), x.cumsum::<1>());
/// ```
///
/// A word of several capitals, such as `AXIS`, is taken for a constant, and a single capital for a type. Otherwise write
/// `dim![KV]` for the type, and `{ D }` for the constant.
#[macro_export]
macro_rules! axes {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate axes $($input)* } };
}
