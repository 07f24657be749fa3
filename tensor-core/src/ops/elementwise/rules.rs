//! What some table entries must know of their operands beyond shape and dtype.

use super::{TableEntry, table};
use crate::{
    dtype::{DType, Scalar},
    error::{Result, ensure},
    ops::Arg,
};

/// Sees the operands and their dtype. It may refuse them, adjust the numbers, or pick an op to run in its place,
/// which takes as many of the operands as it has parameters.
pub(super) type Refinement = fn(&mut [Arg<'_>], DType) -> Result<Option<&'static TableEntry>>;

pub(super) fn true_division(_: &mut [Arg<'_>], dtype: DType) -> Result<Option<&'static TableEntry>> {
    ensure!(
        dtype.is_floating_point(),
        DType,
        "needs floats, not {dtype}; use `div_floor` or `div_trunc`, or convert with `to_dtype`"
    );
    Ok(None)
}

pub(super) fn nonzero_divisor(args: &mut [Arg<'_>], dtype: DType) -> Result<Option<&'static TableEntry>> {
    let is_empty = args.iter().filter_map(Arg::tensor).any(|tensor| tensor.numel() == 0);
    if !dtype.is_floating_point() && dtype != DType::Bool && !is_empty {
        let is_nonzero = match args[1].tensor() {
            Some(divisor) if divisor.array.bounds().is_some_and(|bounds| !bounds.contains(&0)) => true,
            Some(divisor) => divisor.all_examples()?.ne(0)?.all()?.item()?,
            None => args[1].number().is_some_and(|divisor| divisor.cast(dtype).to()),
        };
        ensure!(is_nonzero, Value, "integer division by zero");
    }
    Ok(None)
}

pub(super) fn exact_fmod(args: &mut [Arg<'_>], dtype: DType) -> Result<Option<&'static TableEntry>> {
    if dtype.is_floating_point() { Ok(Some(&table::FloatFmod)) } else { nonzero_divisor(args, dtype) }
}

pub(super) fn signed_zeros(_: &mut [Arg<'_>], dtype: DType) -> Result<Option<&'static TableEntry>> {
    Ok(dtype.is_floating_point().then_some(&table::FloatSignbit))
}

/// Kernels hold a bool as a byte, whose other bits must stay 0.
pub(super) fn one_bit_for_bools(_: &mut [Arg<'_>], dtype: DType) -> Result<Option<&'static TableEntry>> {
    Ok((dtype == DType::Bool).then_some(&table::LogicalNot))
}

/// Keeps a count such as 257 from wrapping around to 1 in `u8`.
pub(super) fn shift_count(args: &mut [Arg<'_>], _: DType) -> Result<Option<&'static TableEntry>> {
    if let Arg::Number(Scalar::Int(count)) = &mut args[1] {
        *count = (*count as u64).min(i64::BITS.into()) as i64;
    }
    Ok(None)
}

/// The common powers are products and roots, as in PyTorch, whose results at the edges they share.
pub(super) fn constant_power(args: &mut [Arg<'_>], dtype: DType) -> Result<Option<&'static TableEntry>> {
    let Some(exponent) = args[1].number() else { return Ok(None) };
    if !dtype.is_floating_point() {
        ensure!(
            exponent.to::<i64>() >= 0,
            Value,
            "integers cannot be raised to a negative power; convert with `to_dtype`"
        );
        exponent.stored_as(dtype)?;
        return Ok((exponent == Scalar::Int(2)).then_some(&table::Square));
    }
    Ok(match exponent.to::<f64>() {
        0.0 => Some(&table::One),
        2.0 => Some(&table::Square),
        3.0 => Some(&table::Cube),
        0.5 => Some(&table::Sqrt),
        -0.5 => Some(&table::Rsqrt),
        -1.0 => Some(&table::Reciprocal),
        -2.0 => Some(&table::InverseSquare),
        _ => None,
    })
}

pub(super) fn constant_bounds(args: &mut [Arg<'_>], dtype: DType) -> Result<Option<&'static TableEntry>> {
    Ok(fit_bounds(&mut args[1..], &[Bound::Lower, Bound::Upper], dtype)?.then_some(&table::ClampToNumbers))
}

pub(super) fn ordered_bounds(args: &mut [Arg<'_>], dtype: DType) -> Result<Option<&'static TableEntry>> {
    if let (Some(min), Some(max)) = (args[1].number(), args[2].number()) {
        ensure!(
            min.to::<f64>() <= max.to::<f64>(),
            Value,
            "the lower bound {min} must be at most the upper bound {max}"
        );
    }
    fit_bounds(&mut args[1..], &[Bound::Lower, Bound::Upper], dtype).map(|_| None)
}

pub(super) fn constant_min(args: &mut [Arg<'_>], dtype: DType) -> Result<Option<&'static TableEntry>> {
    Ok(fit_bounds(&mut args[1..], &[Bound::Lower], dtype)?.then_some(&table::ClampMinToNumber))
}

pub(super) fn constant_max(args: &mut [Arg<'_>], dtype: DType) -> Result<Option<&'static TableEntry>> {
    Ok(fit_bounds(&mut args[1..], &[Bound::Upper], dtype)?.then_some(&table::ClampMaxToNumber))
}

/// A number given to `maximum` is a lower bound.
pub(super) fn lower_bound(args: &mut [Arg<'_>], dtype: DType) -> Result<Option<&'static TableEntry>> {
    args.iter_mut().try_for_each(|arg| Bound::Lower.fit_integer(arg, dtype)).map(|()| None)
}

/// A number given to `minimum` is an upper bound.
pub(super) fn upper_bound(args: &mut [Arg<'_>], dtype: DType) -> Result<Option<&'static TableEntry>> {
    args.iter_mut().try_for_each(|arg| Bound::Upper.fit_integer(arg, dtype)).map(|()| None)
}

/// Checks the bounds of a clamp as PyTorch does. Returns whether every one is a number.
fn fit_bounds(args: &mut [Arg<'_>], bounds: &[Bound], dtype: DType) -> Result<bool> {
    for (arg, bound) in args.iter_mut().zip(bounds) {
        bound.fit_integer(arg, dtype)?;
        arg.number().map(|number| number.stored_as(dtype)).transpose()?;
    }
    Ok(args.iter().all(|arg| arg.number().is_some()))
}

#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Lower,
    Upper,
}

impl Bound {
    /// Keeps a bound such as 300 from wrapping around in `u8`. As an upper bound it limits nothing, and as a lower one
    /// it would be the result, which cannot hold it.
    fn fit_integer(self, arg: &mut Arg<'_>, dtype: DType) -> Result<()> {
        if let (Arg::Number(Scalar::Int(bound)), Some(range)) = (arg, dtype.integer_range()) {
            *bound = if self == Self::Lower { (*bound).max(*range.start()) } else { (*bound).min(*range.end()) };
            ensure!(range.contains(bound), Value, "the bound {bound} does not fit in {dtype}");
        }
        Ok(())
    }
}
