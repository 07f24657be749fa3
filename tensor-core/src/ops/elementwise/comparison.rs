//! Comparisons and logic between a tensor and a plain number.
//!
//! Kernels compare in the tensor's dtype, where a number outside its range would wrap, or round to 0 or an infinity.
//! No element lies between such a number and the nearest value of the dtype, so that value can stand in for it.

use super::{TableEntry, table};
use crate::{
    dtype::{DType, Scalar},
    ops::Arg,
};
use std::ptr;

/// Turns the number among `args`, if there is one, into a value of `dtype`. Returns the op that then answers as `op`
/// would for the number's true value.
pub(super) fn fit_number(op: &'static TableEntry, args: &mut [Arg<'_>], dtype: DType) -> &'static TableEntry {
    let Some((position, number)) = args.iter().enumerate().find_map(|(position, arg)| Some((position, arg.number()?)))
    else {
        return op;
    };
    let is_among = |ops: &[&TableEntry]| ops.iter().any(|&other| ptr::eq(op, other));
    let (fitted_op, fitted) = match nearest_value(number, dtype) {
        // So that an f16 tensor made from 0.1 equals 0.1.
        None => (op, number),
        Some(_) if is_among(&[&table::LogicalAnd, &table::LogicalOr, &table::LogicalXor]) => (op, Scalar::Int(1)),
        Some(_) if is_among(&[&table::Eq, &table::Ne]) && dtype.is_floating_point() => (op, f64::NAN.into()),
        Some((nearest, is_number_above)) => {
            let is_left_above = is_number_above == (position == 0);
            // An integer differs from the number exactly if it lies on the dtype's side of it, as all do.
            let asks_if_above = match is_among(&[&table::Eq, &table::Ne]) {
                true => ptr::eq(op, &table::Ne) == is_left_above,
                false => is_among(&[&table::Gt, &table::Ge]),
            };
            // A tie with the stand-in must come out as the comparison with the number does.
            match (asks_if_above, is_left_above) {
                (true, true) => (&table::Ge, nearest),
                (true, false) => (&table::Gt, nearest),
                (false, true) => (&table::Lt, nearest),
                (false, false) => (&table::Le, nearest),
            }
        }
    };
    args[position] = Arg::Number(fitted.cast(dtype));
    fitted_op
}

/// For a number that is too large or too small for `dtype`: the nearest finite value, and whether the number is above
/// that value.
fn nearest_value(number: Scalar, dtype: DType) -> Option<(Scalar, bool)> {
    let (value, rounded) = (number.to::<f64>(), number.cast(dtype));
    let is_outside = match (dtype.integer_range(), number) {
        (Some(_), Scalar::Float(_)) => true,
        (Some(range), _) => !range.contains(&number.to()),
        (None, _) if value != 0.0 && rounded.to::<f64>() == 0.0 => return Some((rounded, value > 0.0)),
        (None, _) => number.overflows(dtype),
    };
    is_outside.then(|| (dtype.finite_bounds()[usize::from(value > 0.0)], value > 0.0))
}
