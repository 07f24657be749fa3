//! The shape rules of the Fourier transforms.

use std::convert::Infallible;

use super::{
    Ask, AskAfter, Axis, AxisList, CutAxis, Decide, Dim, Fixed, HasAxes, HasAxis, One, Resized, Rule, Shape, SizeAt,
    Sizes,
};
use crate::seal::Seal;

pub(super) type Two = Fixed<2>;
pub(super) type Halved<N> = <N as Dim>::FloorDividedBy<Two>;
/// The bins of the spectrum of `N` real samples.
pub type RealBins<N> = <Halved<N> as Dim>::Plus<One>;
/// The even number of real samples whose spectrum has `M` bins.
pub type EvenSamples<M> = <<M as Dim>::Minus<One> as Dim>::Times<Two>;

/// The length of a signal: a size, or `None` for the default. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a length",
    label = "expected a size, such as `dim![512]` or a `usize`, or `None`"
)]
pub trait Length: Copy {
    /// This size, or else `Otherwise`.
    type Or<Otherwise: Dim>: Dim;
    #[doc(hidden)]
    fn given(self, _: Seal) -> Option<usize>;
}

#[diagnostic::do_not_recommend]
impl<N: OptionalSize, Checked: OptionalSize> Length for N
where
    Ask<Measuring<N>>: Decide<Out = Checked>,
{
    type Or<Otherwise: Dim> = Checked::Or<Otherwise>;

    fn given(self, _: Seal) -> Option<usize> {
        self.value()
    }
}

pub struct Measuring<N>(N);

impl<N: OptionalSize> Rule for Measuring<N> {
    type Out = N;
}

/// What is behind [`Length`].
pub trait OptionalSize: Copy {
    type Or<Otherwise: Dim>: Dim;
    fn value(self) -> Option<usize>;
}

impl<D: Dim> OptionalSize for D {
    type Or<Otherwise: Dim> = D;

    fn value(self) -> Option<usize> {
        Some(self.size())
    }
}

/// `None` needs no annotation, since this is the only impl for an `Option`.
impl OptionalSize for Option<Infallible> {
    type Or<Otherwise: Dim> = Otherwise;

    fn value(self) -> Option<usize> {
        None
    }
}

/// The lengths of a signal along several axes: a [`size!`](crate::size), or `None` for the defaults. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of lengths",
    label = "expected sizes, as in `size![64, 64]`, or `None`"
)]
pub trait Lengths: Copy {
    /// The axes whose sizes may change, if no axes are given.
    #[doc(hidden)]
    type LastAxes;
    #[doc(hidden)]
    type Or<Given: Shape, Otherwise: Shape>: Shape;
    #[doc(hidden)]
    fn given(self, _: Seal) -> Option<impl AsRef<[usize]>>;
}

#[diagnostic::do_not_recommend]
impl Lengths for Option<Infallible> {
    type LastAxes = (Axis<-1>,);
    type Or<Given: Shape, Otherwise: Shape> = Otherwise;

    fn given(self, _: Seal) -> Option<impl AsRef<[usize]>> {
        None::<[usize; 0]>
    }
}

macro_rules! lengths {
    () => {};
    ($first:ident $first_dim:literal $($size:ident $dim:literal)*) => {
        #[diagnostic::do_not_recommend]
        impl<$first: Dim, $($size: Dim),*> Lengths for ($first, $($size,)*) {
            type LastAxes = (Axis<$first_dim>, $(Axis<$dim>,)*);
            type Or<Given: Shape, Otherwise: Shape> = Given;

            fn given(self, _: Seal) -> Option<impl AsRef<[usize]>> {
                Some(self.to_array())
            }
        }
        lengths!($($size $dim)*);
    };
}

lengths!(A -8 B -7 C -6 D -5 E -4 F -3 G -2 H -1);

/// The shape has the axes `A`, a list from [`axes!`](crate::axes), and the [`Lengths`] `N` have one for each.
#[diagnostic::on_unimplemented(
    message = "cannot transform axes `{A}` of shape `{Self}`",
    label = "it must have these axes, none twice, and the lengths must be `None` or a `size![..]` with one for each"
)]
pub trait TransformAxes<A, N>: Shape {
    /// The shape with those lengths, which a complex transform gives.
    type Resized: Shape;
    /// That shape with `n / 2 + 1` for the last of the axes, which a real transform gives.
    type Spectrum: Shape;
    /// What the inverse of a real transform gives.
    type Signal: Shape;
    #[doc(hidden)]
    const DIMS: &'static [isize];
    #[doc(hidden)]
    fn lengths(lengths: N, _: Seal) -> Option<impl AsRef<[usize]>>;
}

#[diagnostic::do_not_recommend]
impl<S: Shape, A, N: Lengths, Axes: AxisList, Full: Shape, Spectrum: Shape, Signal: Shape> TransformAxes<A, N> for S
where
    AskAfter<A, Transforming<S, A, N>>: Decide<Out = (Axes, Full, Spectrum, Signal)>,
{
    type Resized = Full;
    type Spectrum = Spectrum;
    type Signal = Signal;
    const DIMS: &'static [isize] = Axes::DIMS;

    fn lengths(lengths: N, _: Seal) -> Option<impl AsRef<[usize]>> {
        lengths.given(Seal)
    }
}

pub struct Transforming<S, A, N>(S, A, N);

impl<S, A, N, Init, Full, const LAST: isize> Rule for Transforming<S, A, N>
where
    S: HasAxes<A, Axes: AxisList<List = (Init, Axis<LAST>)>>,
    N: Lengths + ResizeAll<S, (Init, Axis<LAST>), Out = Full>,
    Full: CutAxis<LAST>,
{
    type Out = (
        S::Axes,
        Full,
        Resized<Full, LAST, RealBins<SizeAt<Full, LAST>>>,
        N::Or<Full, Resized<Full, LAST, EvenSamples<SizeAt<Full, LAST>>>>,
    );
}

/// Gives a list of `Axes` of the shape `S` these lengths.
pub trait ResizeAll<S, Axes> {
    type Out;
}

impl<S, Axes> ResizeAll<S, Axes> for Option<Infallible> {
    type Out = S;
}

impl<S, Axes: ResizeEach<S, N::List>, N: Sizes> ResizeAll<S, Axes> for N {
    type Out = Axes::Out;
}

pub trait ResizeEach<S, List> {
    type Out;
}

impl<S> ResizeEach<S, ()> for () {
    type Out = S;
}

impl<S, Init, Earlier, N: Dim, const DIM: isize> ResizeEach<S, (Earlier, N)> for (Init, Axis<DIM>)
where
    Init: ResizeEach<S, Earlier, Out: HasAxis<DIM>>,
{
    type Out = Resized<Init::Out, DIM, N>;
}
