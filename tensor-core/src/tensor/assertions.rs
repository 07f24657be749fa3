//! Checks on fixed sizes that run at `cargo build`, when generic code is instantiated.
//!
//! Each replaces a trait bound that generic code could not prove from `Dim` alone.

use crate::{
    DType,
    shape::{Claim, Kind, Message},
};

/// Does nothing. But to evaluate its argument stops the build if a size is impossible, and rustc then names the caller.
pub(crate) const fn assert_possible(_sizes: &[Kind]) {}

/// Like [`assert_possible`], and also stops it if an annotation gives a computed size a fixed value that it lacks.
#[track_caller]
pub(super) const fn assert_claim<C: Claim>(_sizes: &[Kind]) {
    if let (Kind::Fixed(annotated), Kind::Fixed(computed)) = C::ANNOTATION
        && annotated != computed
    {
        let mut message = Message::cannot("take the size ");
        message.number(computed).text(" for ").number(annotated).fail("the annotation is wrong")
    }
}

/// Stops the build if two shapes differ in rank, or in a size that both fix.
#[track_caller]
pub(super) const fn assert_same_sizes(from: &[Kind], to: &[Kind]) {
    let (mut agree, mut axis) = (from.len() == to.len(), 0);
    while agree && axis < from.len() {
        agree = !matches!((from[axis], to[axis]), (Kind::Fixed(found), Kind::Fixed(wanted)) if found != wanted);
        axis += 1;
    }
    if !agree {
        Message::cannot("take shape ").shape(from).text(" for ").shape(to).fail("the sizes differ")
    }
}

/// Stops the build if a conversion would drop imaginary parts.
#[track_caller]
pub(super) const fn assert_converts(from: DType, to: DType) {
    if from.is_complex() && !to.is_complex() && !matches!(to, DType::Bool) {
        Message::cannot("convert complex numbers to real ones").fail("take `real()`, `imag()` or `abs()` first")
    }
}

/// Stops the build if two lists of fixed sizes cannot hold the same number of elements.
///
/// Only generic code can fail here, since `cargo check` catches the mistake in concrete code.
#[track_caller]
pub(super) const fn assert_counts(action: &str, from: &[Kind], to: &[Kind]) {
    let (Some((whole, _)), Some((part, has_inferred))) = (fixed_count(from), fixed_count(to)) else { return };
    if whole == part && !has_inferred || has_inferred && part != 0 && whole % part == 0 {
        return;
    }
    Message::cannot(action).text(" shape ").shape(from).text(" as ").shape(to).fail("the element counts differ")
}

/// Stops the build if a window leaves no position on one of the last `axes` axes of `input`. Only a `Generic` one can.
#[track_caller]
pub(crate) const fn assert_windows_fit(input: &[Kind], output: &[Kind], axes: usize) {
    let mut axis = output.len() - axes;
    while axis < output.len() {
        if matches!(output[axis], Kind::Fixed(0)) {
            Message::cannot("slide the windows over shape ").shape(input).fail("the kernel does not fit")
        }
        axis += 1;
    }
}

/// Stops the build if a max or min reduces an axis of fixed size 0. If `dims` is `None`, all axes are reduced.
#[track_caller]
pub(super) const fn assert_has_elements(op: &str, shape: &[Kind], dims: Option<&[isize]>) {
    let mut axis = 0;
    while axis < shape.len() {
        let is_reduced = match dims {
            Some(dims) => names_axis(dims, axis, shape.len()),
            None => true,
        };
        if is_reduced && matches!(shape[axis], Kind::Fixed(0)) {
            Message::cannot("take ")
                .text(op)
                .text(" of shape ")
                .shape(shape)
                .fail("there are no elements to choose from")
        }
        axis += 1;
    }
}

/// Stops the build if `index` is not empty but an axis in `dims` is. If `covers`, `shape` must also be at least as
/// large as `index` on every other axis.
#[track_caller]
pub(super) const fn assert_indexable(op: &str, shape: &[Kind], dims: &[isize], index: &[Kind], covers: bool) {
    let has_indices = matches!(fixed_count(index), Some((1.., _)));
    let mut axis = 0;
    while axis < shape.len() {
        let needed = match names_axis(dims, axis, shape.len()) {
            false if covers && axis < index.len() => index[axis].fixed(),
            false => None,
            true => Some(has_indices as usize),
        };
        if let (Some(size), Some(needed)) = (shape[axis].fixed(), needed)
            && size < needed
        {
            let mut message = Message::cannot(op);
            message
                .text(" with shape ")
                .shape(shape)
                .text(" and indices of shape ")
                .shape(index)
                .fail("an axis is too short")
        }
        axis += 1;
    }
}

/// Stops the build if a fixed width does not divide into a fixed number of attention heads.
#[track_caller]
pub(crate) const fn assert_heads(width: Kind, heads: Kind) {
    if let (Kind::Fixed(width), Kind::Fixed(heads)) = (width, heads)
        && !width.is_multiple_of(heads)
    {
        let mut message = Message::cannot("split a width of ");
        message.number(width).text(" into ").number(heads).text(" heads").fail("the number of heads must divide it")
    }
}

/// Stops the build if a fixed number of query heads does not divide among a fixed number of key heads.
#[track_caller]
pub(super) const fn assert_key_heads(queries: &[Kind], keys: &[Kind]) {
    if let (&[.., Kind::Fixed(heads), _, _], &[.., Kind::Fixed(key_heads), _, _]) = (queries, keys)
        && !heads.is_multiple_of(key_heads)
    {
        let mut message = Message::cannot("share ");
        message.number(key_heads).text(" key heads among ").number(heads).text(" heads").fail("they do not divide")
    }
}

const fn names_axis(mut dims: &[isize], axis: usize, rank: usize) -> bool {
    while let [dim, rest @ ..] = dims {
        if *dim == axis as isize || *dim == axis as isize - rank as isize {
            return true;
        }
        dims = rest;
    }
    false
}

/// The product of the fixed sizes, and whether there is a `-1`. Returns `None` if any other size is not fixed.
const fn fixed_count(mut kinds: &[Kind]) -> Option<(usize, bool)> {
    let (mut count, mut has_inferred) = (1_usize, false);
    while let [first, rest @ ..] = kinds {
        match first {
            Kind::Fixed(size) => count = count.saturating_mul(*size),
            Kind::Inferred => has_inferred = true,
            _ => return None,
        }
        kinds = rest;
    }
    Some((count, has_inferred))
}
