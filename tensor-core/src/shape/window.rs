//! The output size of a convolution or a pool along one axis.

use std::fmt;

use typenum::U1;

use super::{
    count::{Count, Scale},
    fixed::{Fixed, Small},
    names::{Names, Unknown},
    number::{CeilDiv, Equal, FloorDiv, Minus, Number, Plus, Product, SaturatingMinus},
    pair::NotUsize,
    rule::Rule,
};

/// The kernel size, stride, padding and dilation of a convolution or a pool. They are const parameters, so the output
/// size is known at compile time.
///
/// A single window applies to every spatial axis. A tuple gives one for each, such as the height and the width.
///
/// | Input size | Output size |
/// |---|---|
/// | fixed | fixed, by PyTorch's formula; a kernel that does not fit is a compile error |
/// | `usize` | `usize` |
/// | a name | the same name if the window preserves every size, else `usize` |
/// | `D: Dim` | `D` for a kernel of 1, 3, 5 or 7 with stride 1 and padding `kernel / 2`; else see [`Generic`](super::Generic) |
///
/// ```
/// use tenshape::{nn::Window, prelude::*};
///
/// let x = zeros![1, 3, 32, 32];
/// let _: Tensor<shape![1, 3, 16, 16]> = x.max_pool2d(Window::<3, 2, 1>);
/// let _: Tensor<shape![1, 3, 32, 8]> = x.max_pool2d((Window::<1, 1>, Window::<4, 4>));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Window<
    const KERNEL: usize,
    const STRIDE: usize,
    const PADDING: usize = 0,
    const DILATION: usize = 1,
    const CEIL_MODE: bool = false,
>;

/// Prints as `[kernel 3, stride 2, padding 1]`, omitting the defaults.
impl<const K: usize, const S: usize, const P: usize, const D: usize, const CEIL: bool> fmt::Debug
    for Window<K, S, P, D, CEIL>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[kernel {K}, stride {S}")?;
        for (name, value, default) in [("padding", P, 0), ("dilation", D, 1)] {
            if value != default {
                write!(f, ", {name} {value}")?;
            }
        }
        f.write_str(if CEIL { ", ceil mode]" } else { "]" })
    }
}

/// The output size for this input size and the window `W`. `W` is [`Unknown`] for a window that is set at run time.
pub trait Slide<W> {
    type Out;
}

// There is no bound on the window, so that its numbers can be const parameters.
impl<W> Slide<W> for usize {
    type Out = usize;
}

impl<D: NotUsize, W: ChangesSize> Slide<W> for D
where
    (W::SizeChange, D): Rule,
{
    type Out = <(W::SizeChange, D) as Rule>::Out;
}

/// Whether a window changes the size. Checking this first lets generic code keep a size that it cannot compute with.
pub trait ChangesSize {
    /// [`Keeps`], [`Resizes`] or [`Unknown`].
    type SizeChange;
}

pub struct Keeps;

pub struct Resizes<W>(W);

impl ChangesSize for Unknown {
    type SizeChange = Self;
}

impl<const K: usize, const S: usize, const P: usize, const D: usize, const CEIL: bool> ChangesSize
    for Window<K, S, P, D, CEIL>
where
    Fixed<K>: Small,
    Fixed<S>: Small,
    Fixed<P>: Small,
    Fixed<D>: Small,
{
    // A sum is defined only if both equalities hold.
    type SizeChange =
        <Plus<Equal<N<S>, U1>, Equal<Padded<U1, P>, Span<K, D>>> as Number>::Case<Keeps, Keeps, Resizes<Self>>;
}

impl<D> Rule for (Keeps, D) {
    type Out = D;
}

impl<D> Rule for (Unknown, D) {
    type Out = usize;
}

impl<W: OutputLength, D: Count, Out> Rule for (Resizes<W>, D)
where
    <D::Names as Names>::NamesIfEmpty<()>: Scale<<D::Names as Names>::NumberIfEmpty<W::Along<D::Number>>, Size = Out>,
{
    type Out = Out;
}

/// The number of positions of a window along an axis, or undefined if the window does not fit.
pub trait OutputLength {
    type Along<Length: Number>: Number;
}

pub(super) type N<const VALUE: usize> = <Fixed<VALUE> as Small>::Number;
type Padded<Length, const P: usize> = Plus<Length, <N<P> as Number>::Even>;
/// The extent of a dilated kernel, from the first element that it reads to the last.
pub(super) type Span<const K: usize, const D: usize> = Plus<Product<N<D>, Minus<N<K>, U1>>, U1>;
type Fitting<Room, Span, const S: usize> = Plus<FloorDiv<Minus<Room, Span>, N<S>>, U1>;
pub(super) type Smaller<L, R> = Minus<L, SaturatingMinus<L, R>>;

impl<const K: usize, const S: usize, const P: usize, const D: usize> OutputLength for Window<K, S, P, D, false>
where
    Fixed<K>: Small,
    Fixed<S>: Small,
    Fixed<P>: Small,
    Fixed<D>: Small,
{
    type Along<Length: Number> = Fitting<Padded<Length, P>, Span<K, D>, S>;
}

impl<const K: usize, const S: usize, const P: usize, const D: usize> OutputLength for Window<K, S, P, D, true>
where
    Fixed<K>: Small,
    Fixed<S>: Small,
    Fixed<P>: Small,
    Fixed<D>: Small,
{
    // In ceil mode the last window may overhang, but it must start before the right padding.
    type Along<Length: Number> =
        Smaller<Fitting<Plus<Padded<Length, P>, Minus<N<S>, U1>>, Span<K, D>, S>, CeilDiv<Plus<Length, N<P>>, N<S>>>;
}
