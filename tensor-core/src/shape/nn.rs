//! Shape rules for neural network ops.

use super::{
    axis::CutAxis,
    broadcast::{AllFitInto, BroadcastLists, SameShape},
    generic_window::{Generic, OutputSize},
    last_axis::{LeadingAxes, WithLast},
    matmul::PairingRows,
    pair::Agree,
    rule::{AskAfter, Decide, Known, Rule, decide},
    size::Dim,
    tuple::{AsTuple, Shape, Sizes},
    window::Slide,
};

/// The shape's last size is `In`, which [`linear`](crate::Tensor::linear) replaces with `Width`.
///
/// [`EndsWith`](crate::shapes::EndsWith) implies it for every `Width`.
///
/// ```
/// use tenshape::{nn::Linear, prelude::*, shapes::Project};
///
/// fn twice<D: Dim, S: Project<D, D, Out = S>>(layer: &Linear<D, D>, x: &Tensor<S>) -> Tensor<S> {
///     layer.forward(&layer.forward(x))
/// }
///
/// assert_eq!(twice(&Linear::new(dim![4], dim![4]), &ones![5, 3, 4]).size(), [5, 3, 4]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot pass shape `{Self}` to a linear map from `{In}` to `{Width}` features",
    label = "the last size of the input must be `{In}`; in code generic over rank, require `EndsWith<{In}>`"
)]
pub trait Project<In, Width>: Shape {
    /// The shape of the result.
    type Out: Shape;
}

decide!(impl[In, Width] Project<In, Width>, after In, by Projecting<S, In, Width>);

pub struct Projecting<S, In, Width>(S, In, Width);

impl<S: CutAxis<-1, Size: Agree<In>, Without: LeadingAxes>, In, Width: Dim> Rule for Projecting<S, In, Width> {
    type Out = WithLast<S, Width>;
}

/// The index shape has room for one more axis, of size `Width`, as [`embedding`](crate::Tensor::embedding) and
/// [`one_hot`](crate::Tensor::one_hot) require.
#[diagnostic::on_unimplemented(
    message = "cannot look up rows of `{Width}` elements for indices of shape `{Self}`",
    label = "the result has one more axis than the indices, and a shape has at most 8"
)]
pub trait Embed<Width>: Shape {
    /// The shape of the result.
    type Out: Shape;
}

decide!(impl[Width] Embed<Width>, after Width, by Embedding<S, Width>);

pub struct Embedding<S, Width>(S, Width);

impl<S: LeadingAxes, Width: Dim> Rule for Embedding<S, Width> {
    type Out = S::Then<Width>;
}

/// The shape ends in the sizes `Last`, which [`layer_norm`](crate::Tensor::layer_norm) and
/// [`rms_norm`](crate::Tensor::rms_norm) normalise over.
#[diagnostic::on_unimplemented(
    message = "cannot normalise shape `{Self}` over the sizes `{Last}`",
    label = "the shape of the input must end in these sizes"
)]
pub trait Normalize<Last>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape<List: EndsIn<Last::List>>, Last: Sizes> Normalize<Last> for S {}

pub trait EndsIn<List> {}
impl<List> EndsIn<()> for List {}
impl<Init: EndsIn<RInit>, Last: Agree<RLast>, RInit, RLast> EndsIn<(RInit, RLast)> for (Init, Last) {}

/// The shape is `[batch, Channels, ..]`, as [`BatchNorm1d`](crate::nn::BatchNorm1d) and
/// [`GroupNorm`](crate::nn::GroupNorm) require.
#[diagnostic::on_unimplemented(
    message = "cannot take shape `{Self}` for a batch with `{Channels}` channels",
    label = "it must be `[batch, channels, ..]`"
)]
pub trait HasChannels<Channels>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape, Channels> HasChannels<Channels> for S where MatchingChannels<S, Channels>: Rule {}

pub struct MatchingChannels<S, Channels>(S, Channels);

impl<S: CutAxis<1, Size: Agree<Channels>>, Channels> Rule for MatchingChannels<S, Channels> {
    type Out = ();
}

/// The shape is `[batch, Channels, height, width]`, as [`BatchNorm2d`](crate::nn::BatchNorm2d) requires.
#[diagnostic::on_unimplemented(
    message = "cannot take shape `{Self}` for a batch of images with `{Channels}` channels",
    label = "it must be `[batch, channels, height, width]`"
)]
pub trait Images<Channels>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape, Channels> Images<Channels> for S where MatchingImages<S, Channels>: Rule {}

pub struct MatchingImages<S, Channels>(S, Channels);

impl<B, C: Agree<Channels>, H, W, Channels> Rule for MatchingImages<(B, C, H, W), Channels> {
    type Out = ();
}

/// The shape has the rank and the input channels that a convolution with a weight of shape `Weight` requires.
#[diagnostic::on_unimplemented(
    message = "cannot convolve shape `{Self}` with a weight of shape `{Weight}`",
    label = "a weight `[out, in, kernel..]` takes `[batch, in, sizes..]` or `[in, sizes..]`"
)]
pub trait Convolve<Weight>: Shape {
    /// The shape with the output's channels.
    type Out: Shape;
}

decide!(impl[Weight] Convolve<Weight>, after Weight, by Convolving<S, Weight>);

pub struct Convolving<S, Weight>(S, Weight);

/// Each spatial axis of the shape is long enough for its [`Window`](crate::nn::Window) in the tuple `Windows`.
#[diagnostic::on_unimplemented(
    message = "cannot slide the windows `{Windows}` over shape `{Self}`",
    label = "it needs channels, then axes that the kernel fits in once padded; a generic size needs `forward_generic` or `Generic(window)`"
)]
pub trait Slides<Windows>: Shape {
    /// The shape with the output's spatial sizes.
    type Out: Shape;
}

decide!(impl[Windows] Slides<Windows>, after Windows, by Sliding<S, Windows>);

pub struct Sliding<S, Windows>(S, Windows);

/// Implements both rules for each form of input: with or without a batch axis, and with one to three spatial axes.
macro_rules! spatial_forms {
    ($([$($batch:ident)?] $($size:ident by $window:ident),+;)*) => {$(
        impl<$($batch,)? C: Agree<In>, Out, In, $($size, $window),+> Rule
            for Convolving<($($batch,)? C, $($size),+), (Out, In, $($window),+)>
        {
            type Out = ($($batch,)? Out, $($size),+);
        }

        impl<$($batch,)? C, $($size: Slide<$window>, $window),+> Rule
            for Sliding<($($batch,)? C, $($size),+), ($($window,)+)>
        {
            type Out = ($($batch,)? C, $($size::Out),+);
        }

        impl<$($batch,)? C, $($size: Dim, $window: OutputSize),+> Rule
            for Sliding<($($batch,)? C, $($size),+), Generic<($($window,)+)>>
        {
            type Out = ($($batch,)? C, $($window::Along<$size>),+);
        }
    )*};
}

spatial_forms! {
    [] L by X;
    [B] L by X;
    [] H by Y, W by X;
    [B] H by Y, W by X;
    [] D by Z, H by Y, W by X;
    [B] D by Z, H by Y, W by X;
}

/// Queries of this shape can attend to keys of the shape `Keys`.
#[diagnostic::on_unimplemented(
    message = "cannot attend from queries of shape `{Self}` to keys of shape `{Keys}`",
    label = "they must be `[.., queries, width]` and `[.., keys, width]`, and batch sizes must broadcast"
)]
pub trait Attend<Keys>: Shape {
    /// The shape of the scores: `[.., queries, keys]`.
    type Out: Shape;
}

decide!(impl[Keys: Sizes] Attend<Keys>, after Keys, by PairingRows<S, Keys>);

/// Attention scores of this shape can be multiplied by values of the shape `Values`.
#[diagnostic::on_unimplemented(
    message = "cannot weigh values of shape `{Values}` by attention scores of shape `{Self}`",
    label = "the values must be `[.., keys, width]`, with a row for each key, and batch sizes must broadcast"
)]
pub trait Weigh<Values>: Shape {
    /// The shape of the result: `[.., queries, width]`.
    type Out: Shape;
}

decide!(impl[Values: Sizes] Weigh<Values>, after Values, by Weighing<S, Values>);

pub struct Weighing<Scores, Values>(Scores, Values);

impl<P: Sizes<List = ((B, L), S)>, V: Sizes<List = ((VB, VS), E)>, B, L, S, VB, VS, E> Rule for Weighing<P, V>
where
    B: BroadcastLists<VB>,
    S: Agree<VS>,
    ((B::Out, L), E): AsTuple,
{
    type Out = <((B::Out, L), E) as AsTuple>::Tuple;
}

/// Queries of this shape can attend to keys of the shape `Keys`, which may have fewer heads.
#[diagnostic::on_unimplemented(
    message = "cannot attend from queries of shape `{Self}` to shared keys of shape `{Keys}`",
    label = "they must be `[.., heads, queries, width]` and `[.., key_heads, keys, width]`, and batch sizes must broadcast"
)]
pub trait AttendGrouped<Keys>: Shape {
    /// The shape of the scores: `[.., heads, queries, keys]`.
    type Out: Shape;
}

decide!(impl[Keys: Sizes] AttendGrouped<Keys>, after Keys, by AttendingGrouped<S::List, Keys::List>);

pub struct AttendingGrouped<Queries, Keys>(Queries, Keys);

impl<B: BroadcastLists<KB>, H, L, D: Agree<KD>, KB, KH, S, KD> Rule
    for AttendingGrouped<(((B, H), L), D), (((KB, KH), S), KD)>
where
    (((B::Out, H), L), S): AsTuple,
{
    type Out = <(((B::Out, H), L), S) as AsTuple>::Tuple;
}

/// Attention scores of this shape can be multiplied by values of the shape `Values`, which has the heads of `Keys`.
#[diagnostic::on_unimplemented(
    message = "cannot weigh shared values of shape `{Values}` by the attention to keys of shape `{Keys}`",
    label = "the values must be `[.., key_heads, keys, width]`, with a row for each key, and batch sizes must broadcast"
)]
pub trait WeighGrouped<Keys, Values>: Shape {
    /// The shape of the result: `[.., heads, queries, width]`.
    type Out: Shape;
}

decide!(
    impl[Keys: Sizes, Values: Sizes] WeighGrouped<Keys, Values>,
    after Values,
    by WeighingGrouped<S::List, Keys::List, Values::List>
);

pub struct WeighingGrouped<Scores, Keys, Values>(Scores, Keys, Values);

impl<B: BroadcastLists<VB>, H, L, S: Agree<VS>, KB, KH: Agree<VH>, KS, KD, VB, VH, VS, E> Rule
    for WeighingGrouped<(((B, H), L), S), (((KB, KH), KS), KD), (((VB, VH), VS), E)>
where
    (((B::Out, H), L), E): AsTuple,
{
    type Out = <(((B::Out, H), L), E) as AsTuple>::Tuple;
}

/// The rows of this shape can be turned by a table of the shape `Angles`, as in
/// [`rotary_embedding`](crate::Tensor::rotary_embedding).
#[diagnostic::on_unimplemented(
    message = "cannot turn shape `{Self}` by angles of shape `{Angles}`",
    label = "the angles must be `[.., pairs]`, and their other sizes must broadcast to those of `[.., width]`"
)]
pub trait Rotate<Angles>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape<List: LeadingSizesTake<Angles::List>>, Angles: Sizes> Rotate<Angles> for S {}

pub trait LeadingSizesTake<List> {}
impl<Init, Last, RInit: AllFitInto<Init>, RLast> LeadingSizesTake<(RInit, RLast)> for (Init, Last) {}

/// Class scores of this shape match a target of the shape `Target`, which holds [`Labels`] or [`Probabilities`].
#[diagnostic::on_unimplemented(
    message = "cannot compare class scores of shape `{Self}` with a target of shape `{Target}`",
    label = "scores `[batch, classes, ..]` take `i64` labels `[batch, ..]`, or probabilities of their own shape"
)]
pub trait Classify<Target, Kind>: Shape {
    /// The number of classes.
    type Classes: Dim;
    /// The shape of the losses, before any reduction.
    type Out: Shape;
}

#[diagnostic::do_not_recommend]
impl<S: Shape, Target, Kind, Classes: Dim, Out: Shape> Classify<Target, Kind> for S
where
    // Also wait for `Kind` to be inferred. Otherwise rustc infers it from the shapes, and then blames the dtype.
    <Kind as Known>::Then<AskAfter<Target, Classifying<S, Target, Kind>>>: Decide<Out = (Classes, Out)>,
{
    type Classes = Classes;
    type Out = Out;
}

/// Marks a target of `i64` class indices.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Labels;

/// Marks a target of float class probabilities.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Probabilities;

pub struct Classifying<S, Target, Kind>(S, Target, Kind);

impl<S: ClassAxis<Rest: SameShape<Target>>, Target> Rule for Classifying<S, Target, Labels> {
    type Out = (S::Classes, <S::Rest as SameShape<Target>>::Out);
}

impl<S: SameShape<Target, Out: ClassAxis>, Target> Rule for Classifying<S, Target, Probabilities> {
    type Out = (<S::Out as ClassAxis>::Classes, <S::Out as ClassAxis>::Rest);
}

/// Splits off the class axis, which is axis 1, or the only axis of a vector.
pub trait ClassAxis {
    type Classes;
    type Rest;
}

impl<C> ClassAxis for (C,) {
    type Classes = C;
    type Rest = ();
}

impl<S: CutAxis<1>> ClassAxis for S {
    type Classes = S::Size;
    type Rest = S::Slice;
}
