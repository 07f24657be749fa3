//! What `fuse!` expands to.

pub mod entries;
mod rules;

use std::marker::PhantomData;

pub use self::rules::*;
pub use crate::ops::elementwise::fusion::Closing;
use crate::{
    DynTensor, Element, Result, Scalar, Tensor,
    ops::{
        Arg,
        elementwise::{TableEntry, fusion},
    },
    shape::{Kind, Shape},
    tensor::{
        ScalarOf,
        claim::{Claim, OrPanic, check_broadcast},
    },
};

/// An op of the table, under the name `Name`.
pub struct Entry<Name>(Option<&'static TableEntry>, PhantomData<Name>);

impl<Name> Entry<Name> {
    /// What a name that is not in the table stands for. The rules refuse it.
    pub const MISSING: Self = Self(None, PhantomData);

    #[inline]
    pub fn step(self, operands: &[usize]) -> Step<'_> {
        Step(fusion::Step::Apply(self.0.expect("the rules refuse a missing op"), operands))
    }
}

pub struct Step<'a>(fusion::Step<'a>);

impl Step<'_> {
    #[inline]
    pub fn assign(target: usize, value: usize) -> Self {
        Self(fusion::Step::Assign { target, value })
    }
}

/// A tensor or a number in a formula, with what its type says about its sizes.
pub struct Leaf<'a> {
    arg: Arg<'a>,
    kinds: &'static [Kind],
    is_widened: bool,
}

impl<'a> Leaf<'a> {
    #[inline]
    fn new(arg: Arg<'a>, kinds: &'static [Kind]) -> Self {
        Self { arg, kinds, is_widened: false }
    }
}

/// The macro calls these as methods, so that they see through any references and smart pointers.
pub trait Input {
    type Term;
    fn fuse_input(&self) -> (Leaf<'_>, PhantomData<Self::Term>);
}

pub trait Target: Input {
    fn fuse_target(&mut self) -> (Leaf<'_>, PhantomData<Self::Term>);
}

impl<N: Into<Scalar> + Copy> Input for N {
    type Term = Term<(), ScalarOf<N>>;

    #[inline]
    fn fuse_input(&self) -> (Leaf<'_>, PhantomData<Self::Term>) {
        (Leaf::new(Arg::Number((*self).into()), &[]), PhantomData)
    }
}

macro_rules! tensors {
    ($([$($generics:tt)*] $type:ty: $term:ty, $kinds:expr, self $(.$field:ident)?;)*) => {$(
        impl<$($generics)*> Input for $type {
            type Term = $term;

            #[inline]
            fn fuse_input(&self) -> (Leaf<'_>, PhantomData<$term>) {
                (Leaf::new(Arg::Borrowed(&(*self)$(.$field)?), $kinds), PhantomData)
            }
        }

        impl<$($generics)*> Target for $type {
            #[inline]
            fn fuse_target(&mut self) -> (Leaf<'_>, PhantomData<$term>) {
                (Leaf::new(Arg::Donated(&mut (*self)$(.$field)?), $kinds), PhantomData)
            }
        }
    )*};
}
tensors! {
    [S: Shape, T: Element] Tensor<S, T>: Term<S, Typed<T>>, S::KINDS, self.untyped;
    [] DynTensor: Term<(), Untyped>, &[], self;
}

/// An untracked operand of an assignment, whose halves count as `f32`. They are converted as they are read.
pub(crate) struct Widened(pub(crate) DynTensor);

impl Input for Widened {
    type Term = Term<(), Untyped>;

    fn fuse_input(&self) -> (Leaf<'_>, PhantomData<Self::Term>) {
        (Leaf { is_widened: true, ..Leaf::new(Arg::Borrowed(&self.0), &[]) }, PhantomData)
    }
}

/// The shape and dtype of a formula's result, which say how it is returned.
pub trait Outcome {
    type Value;
    type Done;
    #[track_caller]
    fn value(result: Result<DynTensor>) -> Self::Value;
    #[track_caller]
    fn done(result: Result<()>) -> Self::Done;
}

impl<S: Shape, T: Element> Outcome for Term<S, Typed<T>> {
    type Value = Tensor<S, T>;
    type Done = ();

    fn value(result: Result<DynTensor>) -> Tensor<S, T> {
        Tensor::from_op(result)
    }

    fn done(result: Result<()>) {
        result.or_panic();
    }
}

impl Outcome for Term<(), Untyped> {
    type Value = Result<DynTensor>;
    type Done = Result<()>;

    fn value(result: Result<DynTensor>) -> Result<DynTensor> {
        result
    }

    fn done(result: Result<()>) -> Result<()> {
        result
    }
}

#[inline]
#[track_caller]
pub fn evaluate<R: Outcome>(
    leaves: &mut [Leaf<'_>],
    steps: &[Step<'_>],
    (result, closing): (usize, Closing),
    _: PhantomData<R>,
) -> R::Value {
    R::value(run(leaves, steps, &|args, steps| fusion::evaluate(args, steps, result, closing)))
}

#[inline]
#[track_caller]
pub fn assign<R: Outcome>(leaves: &mut [Leaf<'_>], steps: &[Step<'_>], _: PhantomData<R>) -> R::Done {
    let widened = leaves.iter().position(|leaf| leaf.is_widened);
    R::done(run(leaves, steps, &|args, steps| fusion::assign(args, widened, steps)))
}

type Runner<'a, V> = &'a dyn Fn(&mut [Arg<'_>], &[fusion::Step<'_>]) -> Result<V>;

/// Checks the named sizes, and hands the formula to the runtime.
fn run<V>(leaves: &mut [Leaf<'_>], steps: &[Step<'_>], runner: Runner<'_, V>) -> Result<V> {
    use crate::ops::operand::sealed::Sealed;
    use smallvec::SmallVec;

    if leaves.iter().flat_map(|leaf| leaf.kinds).any(|kind| kind.is_named()) {
        let claims = leaves.iter().filter_map(|Leaf { arg, kinds, .. }| Some(Claim::new(kinds, arg.tensor()?.size())));
        check_broadcast("fuse", &claims.collect::<SmallVec<[_; 8]>>(), 0)?;
    }
    let mut args: SmallVec<[Arg<'_>; 8]> = leaves.iter_mut().map(|leaf| leaf.arg.arg()).collect();
    runner(&mut args, &steps.iter().map(|step| step.0).collect::<SmallVec<[_; 16]>>())
}
