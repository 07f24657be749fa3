//! Shape rules for the ops that resize, warp and normalise images.

use super::{
    count::Count,
    fixed::Fixed,
    pair::Agree,
    rule::{Rule, decide},
    size::Dim,
    size_expr::{IsDefined, Value},
    tuple::{AsTuple, Shape},
};

type Multiplied<L, R> = <L as Dim>::Times<R>;
type Divided<L, R> = <L as Dim>::DividedBy<R>;

/// Multiplies the spatial sizes in [`interpolate`](crate::Tensor::interpolate) and [`Upsample`](crate::nn::Upsample).
///
/// | Factor | A size `H` becomes |
/// |---|---|
/// | `dim![2]`, or for each axis `size![1, 2, 2]` | `2 * H` |
/// | `1.5`, or for each axis `[1.0, 0.5]` | a `usize`, rounded down |
///
/// ```
/// use tenshape::{nn::{InterpolateMode::Nearest, ScaleFactor}, prelude::*};
///
/// let x = zeros![1, 3, 4, 6];
/// let _: Tensor<shape![1, 3, 4, 18]> = x.interpolate(ScaleFactor(size![1, 3]), Nearest);
/// let halved: Tensor<shape![1, 3, usize, usize]> = x.interpolate(ScaleFactor(0.5), Nearest);
/// assert_eq!(halved.size(), [1, 3, 2, 3]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ScaleFactor<F>(pub F);

/// The shape is `[batch, channels, ..]`, with the spatial axes that `To` has sizes or a [`ScaleFactor`] for.
#[diagnostic::on_unimplemented(
    message = "cannot resize shape `{Self}` to `{To}`",
    label = "it must be `[batch, channels, ..]` with one to three spatial axes, and a size or a factor for each"
)]
pub trait Resize<To>: Shape {
    /// The shape of the result.
    type Out: Shape;
}

decide!(impl[To] Resize<To>, after To, by Resizing<S, To>);

pub struct Resizing<S, To>(S, To);

/// The bound `OutputSize` refuses a bare number. The rule holds for one, so that this mistake gives one error.
macro_rules! bare_numbers {
    ($([$($generics:tt)*] $Number:ty),*) => {$(
        impl<S, $($generics)*> Rule for Resizing<S, $Number> {
            type Out = S;
        }
    )*};
}
bare_numbers!([] f64, [] i32, [] usize, [const N: usize] Fixed<N>);

/// The shape is an image or a volume that can be read at the points of a grid of the shape `Grid`.
#[diagnostic::on_unimplemented(
    message = "cannot sample shape `{Self}` at a grid of shape `{Grid}`",
    label = "`[batch, channels, height, width]` takes `[batch, rows, columns, 2]`, and a volume one more axis and 3"
)]
pub trait SampleAt<Grid>: Shape {
    /// The shape of the result.
    type Out: Shape;
}

decide!(impl[Grid] SampleAt<Grid>, after Grid, by Sampling<S, Grid>);

pub struct Sampling<S, Grid>(S, Grid);

/// The shape is that of an affine matrix for each image of a batch of the shape `Images`.
#[diagnostic::on_unimplemented(
    message = "cannot make a grid from matrices of shape `{Self}` for images of shape `{Images}`",
    label = "`[batch, channels, height, width]` takes `[batch, 2, 3]`, and a volume `[batch, 3, 4]`"
)]
pub trait AffineGrid<Images>: Shape {
    /// The shape of the grid.
    type Out: Shape;
}

decide!(impl[Images] AffineGrid<Images>, after Images, by Transforming<S, Images>);

pub struct Transforming<S, Images>(S, Images);

/// The shape is `[batch, Channels, ..]` with `AXES` spatial axes, as [`InstanceNorm`](crate::nn::InstanceNorm)
/// requires. The batch is optional.
#[diagnostic::on_unimplemented(
    message = "cannot take shape `{Self}` for samples with `{Channels}` channels and {AXES} spatial axes",
    label = "it must be `[batch, channels, sizes..]` or `[channels, sizes..]`"
)]
pub trait Instances<Channels, const AXES: usize>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape, Channels, const AXES: usize> Instances<Channels, AXES> for S where
    MatchingInstances<S, Channels, AXES>: Rule
{
}

pub struct MatchingInstances<S, Channels, const AXES: usize>(S, Channels);

/// Implements the rules for each number of spatial axes.
macro_rules! spatial_axes {
    ($($axes:literal: $($size:ident to $new:ident or $any:ty),+;)*) => {$(
        impl<B, C, $($size, $new),+> Rule for Resizing<(B, C, $($size),+), ($($new,)+)> {
            type Out = (B, C, $($new),+);
        }

        impl<B, C, $($size: Dim, $new: Dim),+> Rule for Resizing<(B, C, $($size),+), ScaleFactor<($($new,)+)>> {
            type Out = (B, C, $(Multiplied<$size, $new>),+);
        }

        impl<B, C, $($size: Dim,)+ const N: usize> Rule for Resizing<(B, C, $($size),+), ScaleFactor<Fixed<N>>>
        where
            Fixed<N>: Dim,
        {
            type Out = (B, C, $(Multiplied<$size, Fixed<N>>),+);
        }

        impl<B, C, $($size),+> Rule for Resizing<(B, C, $($size),+), ScaleFactor<f64>> {
            type Out = (B, C, $($any),+);
        }

        impl<B, C, $($size),+> Rule for Resizing<(B, C, $($size),+), ScaleFactor<[f64; $axes]>> {
            type Out = (B, C, $($any),+);
        }

        impl<C: Agree<Channels>, $($size,)+ Channels> Rule for MatchingInstances<(C, $($size),+), Channels, $axes> {
            type Out = ();
        }

        impl<B, C: Agree<Channels>, $($size,)+ Channels> Rule
            for MatchingInstances<(B, C, $($size),+), Channels, $axes>
        {
            type Out = ();
        }
    )*};
}

spatial_axes! {
    1: W to X or usize;
    2: H to Y or usize, W to X or usize;
    3: D to Z or usize, H to Y or usize, W to X or usize;
}

/// Implements the rules of grids for images and for volumes.
macro_rules! grid_axes {
    ($($axes:literal, $columns:literal: $($size:ident to $new:ident),+;)*) => {$(
        impl<B: Agree<GridB>, C, GridB, $($size, $new,)+ Coordinates: Agree<Fixed<$axes>>> Rule
            for Sampling<(B, C, $($size),+), (GridB, $($new,)+ Coordinates)>
        {
            type Out = (B::Out, C, $($new),+);
        }

        impl<B: Agree<ImageB>, Rows: Agree<Fixed<$axes>>, Columns: Agree<Fixed<$columns>>, ImageB, C, $($size),+> Rule
            for Transforming<(B, Rows, Columns), (ImageB, C, $($size),+)>
        {
            type Out = (B::Out, $($size,)+ Fixed<$axes>);
        }
    )*};
}

grid_axes! {
    2, 3: H to Y, W to X;
    3, 4: D to Z, H to Y, W to X;
}

/// The shape is `[.., channels, height, width]`, and the square of `Factor` divides the channels.
#[diagnostic::on_unimplemented(
    message = "cannot shuffle the channels of shape `{Self}` into pixels by a factor of `{Factor}`",
    label = "it needs `[.., channels, h, w]`, where the factor squared divides the channels; make a generic count `usize`"
)]
pub trait ShufflePixels<Factor>: Shape {
    /// The shape of the result.
    type Out: Shape;
}

decide!(impl[Factor] ShufflePixels<Factor>, after Factor, by Shuffling<S::List, Factor>);

pub struct Shuffling<List, Factor>(List, Factor);

/// The size is no impossible quotient. That cannot be told of a generic one.
pub trait Possible {}
impl<D: Count> Possible for D where IsDefined<Value<D>>: Rule {}

type Image<Leading, C, H, W> = (((Leading, C), H), W);

impl<Leading, C: Dim, H: Dim, W: Dim, R: Dim, Out> Rule for Shuffling<Image<Leading, C, H, W>, R>
where
    Divided<C, Multiplied<R, R>>: Possible,
    Image<Leading, Divided<C, Multiplied<R, R>>, Multiplied<H, R>, Multiplied<W, R>>: AsTuple<Tuple = Out>,
{
    type Out = Out;
}

/// The shape is `[.., channels, height, width]`, and `Factor` divides the height and the width.
#[diagnostic::on_unimplemented(
    message = "cannot unshuffle the pixels of shape `{Self}` into channels by a factor of `{Factor}`",
    label = "it needs `[.., channels, h, w]`, where the factor divides `h` and `w`; make a generic size `usize` first"
)]
pub trait UnshufflePixels<Factor>: Shape {
    /// The shape of the result.
    type Out: Shape;
}

decide!(impl[Factor] UnshufflePixels<Factor>, after Factor, by Unshuffling<S::List, Factor>);

pub struct Unshuffling<List, Factor>(List, Factor);

impl<Leading, C: Dim, H: Dim, W: Dim, R: Dim, Out> Rule for Unshuffling<Image<Leading, C, H, W>, R>
where
    Divided<H, R>: Possible,
    Divided<W, R>: Possible,
    Image<Leading, Multiplied<C, Multiplied<R, R>>, Divided<H, R>, Divided<W, R>>: AsTuple<Tuple = Out>,
{
    type Out = Out;
}
