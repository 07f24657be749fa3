//! Shape rules for copying windows to columns, and back.

use super::{
    pair::Agree,
    rule::{Rule, decide},
    size::Dim,
    tuple::Shape,
};

/// The shape is `[batch, channels, rows, columns]` of windows, each of which [`unfold2d`](crate::Tensor::unfold2d)
/// copies to a column. A window has `Taps` elements of each channel.
#[diagnostic::on_unimplemented(
    message = "cannot unfold windows of shape `{Self}`",
    label = "the input must be `[batch, channels, height, width]` or `[channels, height, width]`"
)]
pub trait ToColumns<Taps>: Shape {
    /// The shape of the result.
    type Out: Shape;
}

decide!(impl[Taps] ToColumns<Taps>, after Taps, by Unfolding<S, Taps>);

pub struct Unfolding<S, Taps>(S, Taps);

/// The shape has a column for each of the `Windows` over an image of the sizes `Image`, as
/// [`fold2d`](crate::Tensor::fold2d) requires. A window has `Taps` elements of each channel.
#[diagnostic::on_unimplemented(
    message = "cannot fold shape `{Self}` into images of the sizes `{Image}`, which have `{Windows}` windows",
    label = "it must be `[batch, channels * taps, windows]` or `[channels * taps, windows]`"
)]
pub trait FromColumns<Taps, Windows, Image>: Shape {
    /// The shape of the result.
    type Out: Shape;
}

decide!(impl[Taps, Windows, Image] FromColumns<Taps, Windows, Image>, after Windows, by Folding<S, Taps, Windows, Image>);

pub struct Folding<S, Taps, Windows, Image>(S, Taps, Windows, Image);

macro_rules! forms {
    ($([$($batch:ident)?])*) => {$(
        impl<$($batch,)? C: Dim, Down: Dim, Across: Dim, Taps: Dim> Rule
            for Unfolding<($($batch,)? C, Down, Across), Taps>
        {
            type Out = ($($batch,)? C::Times<Taps>, Down::Times<Across>);
        }

        impl<$($batch,)? Rows: Dim, Columns: Agree<Windows>, Taps: Dim, Windows, H, W> Rule
            for Folding<($($batch,)? Rows, Columns), Taps, Windows, (H, W)>
        {
            type Out = ($($batch,)? Rows::DividedBy<Taps>, H, W);
        }
    )*};
}

forms!([][B]);
