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

    /// The size of the first axis of this kind that is not exempt.
    fn value_of(&self, wanted: &Kind) -> Option<usize> {
        let mut axes = self.kinds.iter().zip(self.sizes).enumerate();
        axes.find(|&(axis, (kind, _))| kind == wanted && Some(axis) != self.exempt).map(|(_, (_, &size))| size)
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
    let check = |kind: &Kind, size: usize| {
        let first = first_value(shapes, kind).unwrap_or(size);
        ensure!(first == size, Shape, "the size `{kind}` is both {first} and {size}");
        if let Kind::Times(..) = kind {
            let (known, complete) = known_factor(shapes, kind);
            ensure!(!complete || size == known, Shape, "the size `{kind}` is both {known} and {size}");
            ensure!(size.is_multiple_of(known), Shape, "the size `{kind}` is {size}, not a multiple of {known}");
        }
        Ok(())
    };
    for shape in shapes {
        for (axis, (kind, &size)) in shape.kinds.iter().zip(shape.sizes).enumerate() {
            if kind.is_named()
                && Some(axis) != shape.exempt
                && let outcome @ Err(_) = check(kind, size)
            {
                return in_op(op, shapes, outcome);
            }
        }
    }
    Ok(())
}

fn first_value(shapes: &[TypedSizes<'_>], name: &Kind) -> Option<usize> {
    shapes.iter().find_map(|shape| shape.value_of(name))
}

/// The product of the factors whose values are known, and whether that is all of them.
fn known_factor(shapes: &[TypedSizes<'_>], kind: &Kind) -> (usize, bool) {
    let value = match kind {
        Kind::Times(left, right) => {
            let ((left, all_left), (right, all_right)) = (known_factor(shapes, left), known_factor(shapes, right));
            return (left.saturating_mul(right), all_left && all_right);
        }
        Kind::Name(..) => first_value(shapes, kind),
        _ => kind.fixed(),
    };
    value.map_or((1, false), |size| (size, true))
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
