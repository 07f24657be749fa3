//! How a rule on shapes fails: once, in its own words, and with no result for later lines to trip on.
//!
//! Each public trait carries the message for its mistake, and its impls are marked `do_not_recommend`, so that rustc
//! reports that trait and nothing inside it. The rest is up to [`Decide`].

/// A question about shapes. It has an answer if it implements this trait.
pub trait Rule {
    type Out;
}

/// The question `Q`, which is a [`Rule`].
pub struct Ask<Q>(Q);

/// Answers a question, or has no answer at all.
///
/// Given one impl that fits, rustc takes its associated type before it looks at its bounds. A failed matmul would
/// then still have a shape, and the next line would fail on that. Given two, it tests their bounds first. So there is
/// a second impl, which never applies.
pub trait Decide {
    type Out;
}

impl<Q: Rule> Decide for Ask<Q> {
    type Out = Q::Out;
}

impl<N: Never> Decide for N {
    type Out = ();
}

/// Has no impls.
pub trait Never {}

/// `Then<Out>` is `Out`, once `Self` is inferred: rustc picks no impl for a `Self` that it does not know yet.
pub trait Known {
    type Then<Out>;
}

impl<Awaited> Known for Awaited {
    type Then<Out> = Out;
}

/// The question `Q`, put off until `Awaited` is inferred. A method's bounds are first tried before its arguments.
pub type AskOnce<Awaited, Q> = <Awaited as Known>::Then<Ask<Q>>;

/// Implements a public trait, whose result is `Out`, by asking a question about the shape `S`.
macro_rules! decide {
    (impl[$($parameters:tt)*] $rule:path, once $awaited:ty, by $question:ty) => {
        #[diagnostic::do_not_recommend]
        impl<S: $crate::shape::Sizes, Out: $crate::shape::Shape, $($parameters)*> $rule for S
        where
            $crate::shape::AskOnce<$awaited, $question>: $crate::shape::Decide<Out = Out>,
        {
            type Out = Out;
        }
    };
}
pub(super) use decide;
