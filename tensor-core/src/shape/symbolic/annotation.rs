//! Decides between the size that a macro computes in generic code, and an annotation on its result.
//!
//! An annotation may give the size another name, which the op then checks. It may not be another formula, or one of the
//! sizes that went into this one, since those are nearly always mistakes.

use super::Formula;
use crate::shape::{
    arithmetic::{Computed, ComputedFrom},
    count::Count,
    size::{Dim, Kind},
};

/// A size that is `Usual`, unless an annotation says `Other`. No other annotation is accepted.
pub trait Either {
    type Usual;
    type Other;
}

/// Marks an [`Either`], which has rules of its own.
pub struct OneOf<E>(E);

/// The rule numbered `RULE` applies to this formula and the annotation `D`, which is uninferred if there is none.
pub trait Settle<D, const RULE: u8> {
    /// What `D` must be.
    type Size;
    type Claim;
}

macro_rules! rules {
    ($($rule:literal: [$($parameters:tt)*] $formula:ty, $annotation:ty => $size:ty, $claim:ty;)*) => {$(
        impl<$($parameters)*> Settle<$annotation, $rule> for $formula {
            type Size = $size;
            type Claim = $claim;
        }
    )*};
}

// The first two also apply if there is no annotation, and infer it.
rules! {
    0: [F: Formula<Size = usize>] F, usize => usize, Annotated<usize, usize>;
    1: [F: Formula<Size = C>, C] F, C => C, AsComputed;
    2: [F: Formula] F, usize => usize, Annotated<usize, usize>;
    3: [F: Formula<Size = usize>, D] F, D => D, Annotated<D, usize>;
    4: [F: Formula<Size: Count>, D] F, D => F::Size, ();
    5: [F: Formula, D: Count] F, D => D, Annotated<D, F::Size>;
    6: [F: Formula, D: Computed] F, D => F::Size, ();
    7: [F: Formula<Size: ComputedFrom<D>>, D] F, D => F::Size, ();
    8: [F: Formula<Size: Computed>, D] F, D => D, Annotated<D, F::Size>;
    9: [F: Formula, D] F, D => F::Size, ();
}

rules! {
    0: [E: Either<Usual = D>, D] OneOf<E>, D => D, AsComputed;
    1: [E: Either<Other = D>, D] OneOf<E>, D => D, AsComputed;
    2: [E: Either, D] OneOf<E>, D => E::Usual, ();
}

/// What the type of a macro's result claims about a computed size, for the op to check. It is `()` in concrete code.
pub trait Claim {
    const IS_GENERIC: bool = true;
    /// Whether the type is the formula itself. If that divides, it claims that there is no remainder.
    const IS_FORMULA: bool = false;
    /// An annotation, and the computed size that it must equal.
    const ANNOTATION: (Kind, Kind) = (Kind::Any, Kind::Any);
}

pub struct AsComputed;

pub struct Annotated<D, C>(D, C);

impl Claim for () {
    const IS_GENERIC: bool = false;
}

impl Claim for AsComputed {
    const IS_FORMULA: bool = true;
}

impl<D: Dim, C: Dim> Claim for Annotated<D, C> {
    const ANNOTATION: (Kind, Kind) = (D::KIND, C::KIND);
}
