//! The run-time half of the shape checks: do the numbers keep the promises of their types?

use std::fmt;

pub use crate::catch::OrPanic;
use crate::{
    Result,
    error::{ensure, error},
    shape::{Kind, Sizes},
};

/// Some sizes, and what their types say about them.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    kinds: &'a [Kind],
    sizes: &'a [usize],
    /// An axis whose name may differ in value from its other uses, as the one that `cat!` joins along does.
    exempt: Option<usize>,
}

impl<'a> Claim<'a> {
    #[inline]
    pub fn of<S: Sizes>(sizes: &'a [usize]) -> Self {
        Self::new(S::KINDS, sizes)
    }

    #[inline]
    pub fn new(kinds: &'a [Kind], sizes: &'a [usize]) -> Self {
        Self { kinds, sizes, exempt: None }
    }

    pub fn exempting(self, dim: isize) -> Self {
        Self { exempt: Some(if dim < 0 { self.sizes.len().wrapping_add_signed(dim) } else { dim as usize }), ..self }
    }

    /// Each axis, from the left.
    pub fn axes(self) -> impl DoubleEndedIterator<Item = (Kind, usize)> + use<'a> {
        self.kinds.iter().copied().zip(self.sizes.iter().copied())
    }

    fn named(self) -> impl Iterator<Item = (Kind, usize)> + use<'a> {
        let counts = move |&(axis, (kind, _)): &(usize, (Kind, usize))| kind.is_named() && Some(axis) != self.exempt;
        self.axes().enumerate().filter(counts).map(|(_, named)| named)
    }

    pub fn has_its_fixed_sizes(self) -> bool {
        self.kinds.len() == self.sizes.len() && self.axes().all(|(kind, size)| kind.fixed().is_none_or(|n| n == size))
    }

    /// Checks every promise.
    pub fn verify(self, op: &'static str) -> Result<()> {
        if !self.has_its_fixed_sizes() {
            let expected = Vec::from_iter(self.kinds.iter().map(Kind::to_string)).join(", ");
            return Err(error!(Shape, "expected shape [{expected}], found {:?}", self.sizes).in_op(op, []));
        }
        check_names(op, &[self])
    }
}

/// Prints as `[Batch(2), 768]`.
impl fmt::Display for Claim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = self.axes().map(|(kind, size)| match kind {
            Kind::Name(..) => format!("{kind}({size})"),
            Kind::Times(..) => format!("({kind})({size})"),
            Kind::Inferred => kind.to_string(),
            Kind::Fixed(_) | Kind::Any => size.to_string(),
        });
        write!(f, "[{}]", Vec::from_iter(axes).join(", "))
    }
}

pub fn in_op(op: &'static str, claims: &[Claim<'_>], outcome: Result<()>) -> Result<()> {
    outcome.map_err(|error| error.in_op(op, claims.iter().map(Claim::to_string)))
}

/// Checks that each name has one value across all the shapes, and that each product fits its factors.
pub fn check_names(op: &'static str, claims: &[Claim<'_>]) -> Result<()> {
    let named = || claims.iter().flat_map(|claim| claim.named());
    let first_value = |wanted: Kind| named().find(|&(kind, _)| kind == wanted).map(|(_, size)| size);
    let outcome = named().try_for_each(|(kind, size)| {
        let first = first_value(kind).unwrap_or(size);
        ensure!(first == size, Shape, "the size `{kind}` is both {first} and {size}");
        if let Kind::Times(..) = kind {
            let (known, complete) = known_factor(kind, &first_value);
            ensure!(!complete || size == known, Shape, "the size `{kind}` is both {known} and {size}");
            ensure!(size.is_multiple_of(known), Shape, "the size `{kind}` is {size}, not a multiple of {known}");
        }
        Ok(())
    });
    in_op(op, claims, outcome)
}

/// The product of the factors whose values are known, and whether that is all of them.
fn known_factor(kind: Kind, value_of: &dyn Fn(Kind) -> Option<usize>) -> (usize, bool) {
    if let Kind::Times(left, right) = kind {
        let ((left, all_left), (right, all_right)) = (known_factor(*left, value_of), known_factor(*right, value_of));
        return (left.saturating_mul(right), all_left && all_right);
    }
    kind.fixed().or_else(|| value_of(kind)).map_or((1, false), |size| (size, true))
}

/// Checks that a name whose value is 1 is not about to stretch, as plain broadcasting would let it.
pub fn check_rigid((kind, size): (Kind, usize), other: usize) -> Result<()> {
    ensure!(
        !kind.is_named() || size != 1 || other == 1,
        Shape,
        "the size `{kind}` is 1, and cannot stretch to {other}"
    );
    Ok(())
}

/// As [`check_names`], for shapes that broadcast in all but their last `skipped` axes.
pub fn check_broadcast(op: &'static str, claims: &[Claim<'_>], skipped: usize) -> Result<()> {
    check_names(op, claims)?;
    let pairs = claims.iter().flat_map(|claim| claims.iter().map(move |other| (claim, other)));
    let mut meetings = pairs.flat_map(|(claim, other)| claim.axes().rev().zip(other.sizes.iter().rev()).skip(skipped));
    in_op(op, claims, meetings.try_for_each(|(axis, &other)| check_rigid(axis, other)))
}

/// Panics unless the named sizes of some operands fit together. It costs nothing where no type holds a name.
macro_rules! check_operands {
    ($check:ident($op:expr, $($shape:ty: $sizes:expr),+ $(; $argument:expr)?)) => {
        if $(<$shape as $crate::shape::Sizes>::NAMED)||+ {
            use $crate::tensor::claim;
            claim::OrPanic::or_panic(claim::$check($op, &[$(claim::Claim::of::<$shape>($sizes)),+] $(, $argument)?));
        }
    };
}
pub(super) use check_operands;
