//! Shape rules for transposed convolution, adaptive pooling, and batches of volumes.

use super::{
    nn::Convolving,
    pair::Agree,
    rule::{Rule, decide},
    tuple::Shape,
};

/// The shape has the rank and the input channels that a transposed convolution with a weight of shape `Weight` requires.
#[diagnostic::on_unimplemented(
    message = "cannot pass shape `{Self}` to a transposed convolution with a weight of shape `{Weight}`",
    label = "a weight `[in, out, kernel..]` takes `[batch, in, sizes..]` or `[in, sizes..]`"
)]
pub trait ConvolveTransposed<Weight>: Shape {
    /// The shape with the output's channels.
    type Out: Shape;
}

decide!(impl[Weight] ConvolveTransposed<Weight>, after Weight, by ConvolvingTransposed<S, Weight>);

pub struct ConvolvingTransposed<S, Weight>(S, Weight);

macro_rules! transposed_weights {
    ($(($($kernel:ident),+))*) => {$(
        impl<S, In, Out, $($kernel),+> Rule for ConvolvingTransposed<S, (In, Out, $($kernel),+)>
        where
            Convolving<S, (Out, In, $($kernel),+)>: Rule,
        {
            type Out = <Convolving<S, (Out, In, $($kernel),+)> as Rule>::Out;
        }
    )*};
}

transposed_weights!((X)(Y, X)(Z, Y, X));

/// The shape is a sequence or a batch of them, as [`adaptive_avg_pool1d`](crate::Tensor::adaptive_avg_pool1d) requires.
#[diagnostic::on_unimplemented(
    message = "cannot pool shape `{Self}` to a length of `{Length}`",
    label = "it must be `[batch, channels, length]` or `[channels, length]`"
)]
pub trait PoolToLength<Length>: Shape {
    /// The shape of the result.
    type Out: Shape;
}

decide!(impl[Length] PoolToLength<Length>, after Length, by PoolingTo<S, (Length,)>);

/// The shape is an image or a batch of images, as [`adaptive_avg_pool2d`](crate::Tensor::adaptive_avg_pool2d) requires.
#[diagnostic::on_unimplemented(
    message = "cannot pool shape `{Self}` to a height of `{Height}` and a width of `{Width}`",
    label = "it must be `[batch, channels, height, width]` or `[channels, height, width]`"
)]
pub trait PoolTo<Height, Width>: Shape {
    /// The shape of the result.
    type Out: Shape;
}

decide!(impl[Height, Width] PoolTo<Height, Width>, after Height, by PoolingTo<S, (Height, Width)>);

/// The shape is a volume or a batch of them, as [`adaptive_avg_pool3d`](crate::Tensor::adaptive_avg_pool3d) requires.
#[diagnostic::on_unimplemented(
    message = "cannot pool shape `{Self}` to a depth of `{Depth}`, a height of `{Height}` and a width of `{Width}`",
    label = "it must be `[batch, channels, depth, height, width]` or `[channels, depth, height, width]`"
)]
pub trait PoolToVolume<Depth, Height, Width>: Shape {
    /// The shape of the result.
    type Out: Shape;
}

decide!(
    impl[Depth, Height, Width] PoolToVolume<Depth, Height, Width>,
    after Depth,
    by PoolingTo<S, (Depth, Height, Width)>
);

pub struct PoolingTo<S, Output>(S, Output);

macro_rules! pooled_forms {
    ($([$($batch:ident)?] $($size:ident to $output:ident),+;)*) => {$(
        impl<$($batch,)? C, $($size, $output),+> Rule for PoolingTo<($($batch,)? C, $($size),+), ($($output,)+)> {
            type Out = ($($batch,)? C, $($output),+);
        }
    )*};
}

pooled_forms! {
    [] L to X;
    [B] L to X;
    [] H to Y, W to X;
    [B] H to Y, W to X;
    [] D to Z, H to Y, W to X;
    [B] D to Z, H to Y, W to X;
}

/// The shape is `[batch, Channels, depth, height, width]`, as [`BatchNorm3d`](crate::nn::BatchNorm3d) requires.
#[diagnostic::on_unimplemented(
    message = "cannot take shape `{Self}` for a batch of volumes with `{Channels}` channels",
    label = "it must be `[batch, channels, depth, height, width]`"
)]
pub trait Volumes<Channels>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape, Channels> Volumes<Channels> for S where MatchingVolumes<S, Channels>: Rule {}

pub struct MatchingVolumes<S, Channels>(S, Channels);

impl<B, C: Agree<Channels>, D, H, W, Channels> Rule for MatchingVolumes<(B, C, D, H, W), Channels> {
    type Out = ();
}
