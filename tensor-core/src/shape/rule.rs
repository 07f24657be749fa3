//! Makes a broken shape rule give exactly one error, with its own message, and none on the lines that follow.
//!
//! Each public trait carries its error message, and its impls are marked `do_not_recommend`, so that rustc reports that
//! trait and not the bounds behind it. [`Decide`] prevents the follow-on errors.

/// A shape rule applied to some shapes. The type implements this trait if the rule holds, and `Out` is the result.
pub trait Rule {
    type Out;
}

/// Wraps the rule `Q`, so that [`Decide`] can evaluate it.
pub struct Ask<Q>(Q);

/// Evaluates a rule. If the rule does not hold, `Out` is left uninferred.
///
/// If only one impl matches, rustc takes its associated type before checking its bounds. A failed matmul would then
/// still have a shape, and the next line would report an error too. With two impls, rustc checks the bounds first. That
/// is the purpose of the second impl, which never applies.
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

/// `Then<Out>` is `Out`, but only once `Self` is inferred, since rustc selects no impl for an unknown `Self`.
pub trait Known {
    type Then<Out>;
}

impl<Awaited> Known for Awaited {
    type Then<Out> = Out;
}

/// Defers the rule `Q` until `Awaited` is inferred, because rustc tries a method's bounds before it sees the arguments.
pub type AskAfter<Awaited, Q> = <Awaited as Known>::Then<Ask<Q>>;

/// Implements a public trait for every shape `S` by evaluating a rule, whose result becomes the trait's `Out`.
///
/// A trait whose axes go in a method's turbofish lists them after `along`, and also needs `for_unusable_axes!`.
macro_rules! decide {
    (impl[$($parameters:tt)*] $Trait:path, after $awaited:ty, by $rule:ty $(, along $($dim:ident)+)?) => {
        #[diagnostic::do_not_recommend]
        impl<S: $crate::shape::Shape, Out: $crate::shape::Shape, $($parameters)*> $Trait for S
        where
            $crate::shape::AskAfter<$awaited, $rule>: $crate::shape::Decide<Out = Out>,
            $($((): $crate::shape::InRange<$dim>,)+)?
        {
            type Out = Out;
        }
    };
}
pub(super) use decide;
