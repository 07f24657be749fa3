//! The run-time half of the shape checks: that a tensor's actual sizes agree with its type.

use std::fmt;

pub use crate::catch::OrPanic;
use crate::{
    Result,
    error::{ensure, error},
    shape::{Kind, Sizes},
};

/// A tensor's sizes, together with what its shape type says about each.
#[derive(Clone, Copy)]
pub struct TypedSizes<'a> {
    kinds: &'a [Kind],
    sizes: &'a [usize],
    /// An axis that is left out of the checks of names, such as the axis that `cat!` joins along.
    exempt: Option<usize>,
}

impl<'a> TypedSizes<'a> {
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

    /// The kind and the size of each axis, from the left.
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

    /// Checks the fixed sizes and the names.
    pub fn verify(self, op: &'static str) -> Result<()> {
        if !self.has_its_fixed_sizes() {
            let expected = Vec::from_iter(self.kinds.iter().map(Kind::to_string)).join(", ");
            return Err(error!(Shape, "expected shape [{expected}], found {:?}", self.sizes).in_op(op, []));
        }
        check_names(op, &[self])
    }
}

/// Prints as `[Batch(2), 768]`.
impl fmt::Display for TypedSizes<'_> {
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

pub fn in_op(op: &'static str, shapes: &[TypedSizes<'_>], outcome: Result<()>) -> Result<()> {
    outcome.map_err(|error| error.in_op(op, shapes.iter().map(TypedSizes::to_string)))
}

/// Checks that each name has one value across all the shapes, and that each product is consistent with its factors.
pub fn check_names(op: &'static str, shapes: &[TypedSizes<'_>]) -> Result<()> {
    let named = || shapes.iter().flat_map(|shape| shape.named());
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
    in_op(op, shapes, outcome)
}

/// The product of the factors whose values are known, and whether that is all of them.
fn known_factor(kind: Kind, value_of: &dyn Fn(Kind) -> Option<usize>) -> (usize, bool) {
    if let Kind::Times(left, right) = kind {
        let ((left, all_left), (right, all_right)) = (known_factor(*left, value_of), known_factor(*right, value_of));
        return (left.saturating_mul(right), all_left && all_right);
    }
    kind.fixed().or_else(|| value_of(kind)).map_or((1, false), |size| (size, true))
}

/// Rejects broadcasting a named size of 1 to `other`, which the runtime alone would allow.
pub fn check_name_not_broadcast((kind, size): (Kind, usize), other: usize) -> Result<()> {
    ensure!(
        !kind.is_named() || size != 1 || other == 1,
        Shape,
        "the size `{kind}` is 1, and cannot stretch to {other}"
    );
    Ok(())
}

/// Like [`check_names`], and also checks that no named size broadcasts. The last `skipped` axes do not broadcast.
pub fn check_broadcast(op: &'static str, shapes: &[TypedSizes<'_>], skipped: usize) -> Result<()> {
    check_names(op, shapes)?;
    let pairs = shapes.iter().flat_map(|shape| shapes.iter().map(move |other| (shape, other)));
    let mut aligned = pairs.flat_map(|(shape, other)| shape.axes().rev().zip(other.sizes.iter().rev()).skip(skipped));
    in_op(op, shapes, aligned.try_for_each(|(axis, &other)| check_name_not_broadcast(axis, other)))
}

/// Like [`check_broadcast`], for a tensor and its indices along `dim`, which have the same rank.
pub fn check_broadcast_except(op: &'static str, x: TypedSizes<'_>, index: TypedSizes<'_>, dim: isize) -> Result<()> {
    let x = x.exempting(dim);
    check_names(op, &[x, index])?;
    let mut others = x.axes().zip(index.axes()).enumerate().filter(|&(axis, _)| Some(axis) != x.exempt);
    let outcome = others.try_for_each(|(_, (ours, theirs))| {
        check_name_not_broadcast(ours, theirs.1).and_then(|()| check_name_not_broadcast(theirs, ours.1))
    });
    in_op(op, &[x, index], outcome)
}

/// Panics unless the named sizes of the operands agree. It compiles to nothing if no shape has a name.
macro_rules! check_operands {
    ($check:ident($op:expr, $($shape:ty: $sizes:expr),+ $(; $argument:expr)?)) => {
        if $(<$shape as $crate::shape::Sizes>::NAMED)||+ {
            use $crate::tensor::shape_check::{OrPanic, TypedSizes, $check};
            OrPanic::or_panic($check($op, &[$(TypedSizes::of::<$shape>($sizes)),+] $(, $argument)?));
        }
    };
}
pub(crate) use check_operands;
