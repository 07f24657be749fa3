//! The size of an axis after a window has slid along it, as in convolution and pooling.

use std::fmt;

use typenum::U1;

use super::{
    count::{Count, Scale},
    fixed::{Fixed, Small},
    names::{Names, Unknown},
    number::{Ceiling, Equal, Excess, Floor, Minus, Number, Plus, Product},
    pair::Declared,
    rule::Rule,
};

/// How a kernel slides along an axis, in a type, so that the output's size is known at compile time.
///
/// One window serves every axis of a convolution or pooling, and a pair gives the height and the width one each.
///
/// | Input size | Output size |
/// |---|---|
/// | fixed | fixed, by PyTorch's formula; a kernel that does not fit is a compile error |
/// | `usize` | `usize` |
/// | a name | that name if the window keeps every size as it is, else `usize` |
/// | `D: Dim` | `D` for the kernels 1, 3, 5 and 7 with a stride of 1 and half as much padding; else pass a `usize` |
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

/// Prints as `[kernel 3, stride 2, padding 1]`, without what is at its default.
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

/// A size after the window `W` has slid along it. [`Unknown`] stands for a window that only run time knows.
pub trait Slide<W> {
    type Out;
}

// This asks nothing of the window, so that its numbers may be const parameters.
impl<W> Slide<W> for usize {
    type Out = usize;
}

impl<D: Declared, W: Geometry> Slide<W> for D
where
    (W::Effect, D): Rule,
{
    type Out = <(W::Effect, D) as Rule>::Out;
}

/// What a window does to sizes. Asking this first lets generic code keep a size that it could not compute with.
pub trait Geometry {
    /// [`Keeps`], [`Resizes`] or [`Unknown`].
    type Effect;
}

pub struct Keeps;

pub struct Resizes<W>(W);

impl Geometry for Unknown {
    type Effect = Self;
}

impl<const K: usize, const S: usize, const P: usize, const D: usize, const CEIL: bool> Geometry
    for Window<K, S, P, D, CEIL>
where
    Fixed<K>: Small,
    Fixed<S>: Small,
    Fixed<P>: Small,
    Fixed<D>: Small,
{
    // A sum is defined only if both equalities hold.
    type Effect =
        <Plus<Equal<N<S>, U1>, Equal<Padded<U1, P>, Span<K, D>>> as Number>::Case<Keeps, Keeps, Resizes<Self>>;
}

impl<D> Rule for (Keeps, D) {
    type Out = D;
}

impl<D> Rule for (Unknown, D) {
    type Out = usize;
}

impl<W: Places, D: Count, Out> Rule for (Resizes<W>, D)
where
    <D::Names as Names>::NamesIfEmpty<()>: Scale<<D::Names as Names>::NumberIfEmpty<W::Along<D::Number>>, Size = Out>,
{
    type Out = Out;
}

/// How many places a window has along an axis, which is undefined if it has none.
pub trait Places {
    type Along<Length: Number>: Number;
}

type N<const VALUE: usize> = <Fixed<VALUE> as Small>::Number;
type Padded<Length, const P: usize> = Plus<Length, <N<P> as Number>::Even>;
/// From the first element that a dilated kernel reads to the last.
type Span<const K: usize, const D: usize> = Plus<Product<N<D>, Minus<N<K>, U1>>, U1>;
type Fitting<Room, Span, const S: usize> = Plus<Floor<Minus<Room, Span>, N<S>>, U1>;
type Smaller<L, R> = Minus<L, Excess<L, R>>;

impl<const K: usize, const S: usize, const P: usize, const D: usize> Places for Window<K, S, P, D, false>
where
    Fixed<K>: Small,
    Fixed<S>: Small,
    Fixed<P>: Small,
    Fixed<D>: Small,
{
    type Along<Length: Number> = Fitting<Padded<Length, P>, Span<K, D>, S>;
}

impl<const K: usize, const S: usize, const P: usize, const D: usize> Places for Window<K, S, P, D, true>
where
    Fixed<K>: Small,
    Fixed<S>: Small,
    Fixed<P>: Small,
    Fixed<D>: Small,
{
    // The last window may overhang, but must start before the padding on the right.
    type Along<Length: Number> =
        Smaller<Fitting<Plus<Padded<Length, P>, Minus<N<S>, U1>>, Span<K, D>, S>, Ceiling<Plus<Length, N<P>>, N<S>>>;
}
