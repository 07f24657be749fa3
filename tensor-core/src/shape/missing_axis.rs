//! Makes a call that lacks its turbofish, such as `x.squeeze()`, give one error that shows how to write it.
//!
//! rustc reports the unknown axis once for each generic impl that it has chosen, so it must choose none. It also
//! reports any other open question that comes first, or that has fewer than six answers.

/// Calls `$callback! { axis $arguments.. }` for six axes that no program would use.
///
/// A trait of axes holds at these for every shape. Besides the above, that keeps rustc from hiding a method, with an
/// error of its own, if the shape has no axis, as with a scalar or a parameter `S: Shape`.
macro_rules! for_unusable_axes {
    ($callback:ident $($arguments:tt)*) => {
        $callback! { 1_000_000_001 $($arguments)* }
        $callback! { 1_000_000_002 $($arguments)* }
        $callback! { 1_000_000_003 $($arguments)* }
        $callback! { 1_000_000_004 $($arguments)* }
        $callback! { 1_000_000_005 $($arguments)* }
        $callback! { 1_000_000_006 $($arguments)* }
    };
}
pub(super) use for_unusable_axes;

/// Implements a trait for every shape at the axis `$dim`. Each `_` among its parameters stands for that axis.
macro_rules! at_axis {
    ($dim:literal $Trait:ident<_, _> $items:tt) => { at_axis! { @impl [] $Trait<$dim, $dim>, $items } };
    ($dim:literal $Trait:ident<$($parameter:ident,)* _> $items:tt) => {
        at_axis! { @impl [$($parameter)*] $Trait<$($parameter,)* $dim>, $items }
    };
    (@impl [$($parameter:ident)*] $Trait:path, $items:tt) => {
        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl<S: $crate::shape::Shape, $($parameter),*> $Trait for S $items
    };
}
pub(super) use at_axis;

/// `DIM` is an axis of some shape. This bound keeps a trait's one impl for all axes apart from the unusable ones.
pub trait InRange<const DIM: isize> {}

macro_rules! in_range {
    ($($dim:literal)*) => { $(impl InRange<$dim> for () {})* };
}

in_range!(-8 -7 -6 -5 -4 -3 -2 -1 0 1 2 3 4 5 6 7);

/// Each type here is `S`. In a method's result, it makes the axis the first open question, and rustc quotes its line.
pub trait Turbofish {
    type Along<S, const DIM: isize>; // Write the axis as in `x.gather::<1>(&index)` or `x.transpose::<1, 2>()`.
    type Squeezed<S, const DIM: isize>; // Write `x.squeeze::<0>()` for one axis, or `x.squeeze_all()` for every 1.
    type Flattened<S, const START: isize>; // Write `x.flatten::<0, -1>()` to merge all the axes.
}

impl Turbofish for () {
    type Along<S, const DIM: isize> = S;
    type Squeezed<S, const DIM: isize> = S;
    type Flattened<S, const START: isize> = S;
}

pub type Along<S, const DIM: isize> = <() as Turbofish>::Along<S, DIM>;
pub type Squeezed<S, const DIM: isize> = <() as Turbofish>::Squeezed<S, DIM>;
pub type Flattened<S, const START: isize> = <() as Turbofish>::Flattened<S, START>;
