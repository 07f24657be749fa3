//! The shape rule of connectionist temporal classification.

use super::{Rule, Shape, pair::Agree, rule::decide};

/// Log-probabilities of this shape can be scored against CTC targets of the shape `Targets`.
#[diagnostic::on_unimplemented(
    message = "cannot align log-probabilities of shape `{Self}` with targets of shape `{Targets}`",
    label = "log-probabilities `[time, batch, classes]` take targets `[batch, longest]`, or a vector of all the labels"
)]
pub trait Transcribe<Targets>: Shape {
    /// The shape of the losses, before any reduction.
    type Out: Shape;
}

decide!(impl[Targets] Transcribe<Targets>, after Targets, by Transcribing<S, Targets>);

pub struct Transcribing<S, Targets>(S, Targets);

impl<Time, Batch: Agree<Count>, Classes, Count, Longest> Rule
    for Transcribing<(Time, Batch, Classes), (Count, Longest)>
{
    type Out = (Batch::Out,);
}

impl<Time, Batch, Classes, Labels> Rule for Transcribing<(Time, Batch, Classes), (Labels,)> {
    type Out = (Batch,);
}

impl<Time, Classes, Labels> Rule for Transcribing<(Time, Classes), (Labels,)> {
    type Out = ();
}
