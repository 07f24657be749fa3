//! One elementwise formula over whole arrays.
//!
//! Its [`Loop`] takes contiguous rows. The [`interpreter`] brings any other operand (strided, broadcast, or of another
//! dtype) into that form.

use super::{access::AccessPattern, interpreter, loops::Loop};
use crate::{
    device::{
        Action, Array, Formula, FusedKernel, FusedValue, Input, MAX_FORMULA_OPERANDS,
        cpu::{
            kernels::{Scratch, Shared, transfer::fill},
            runtime::{cache::BURST, threads},
        },
    },
    dtype::DType,
};
use std::mem::MaybeUninit;

/// See [`Backend::map`](crate::device::Backend::map).
#[inline]
pub(crate) unsafe fn map(formula: &Formula, compute: DType, operands: &[Input<'_>], out: &Array) {
    let is_alike = |operand: &Input<'_>| !matches!(operand, Input::Array(array) if array.dtype() != out.dtype());
    let stays_half = matches!((compute, out.dtype()), (DType::F32, DType::F16 | DType::BF16))
        && formula.cpu.takes_halves()
        && operands.iter().all(is_alike);
    let compute = if stays_half { out.dtype() } else { compute };
    let body = formula.cpu.computing_in(compute);
    // SAFETY: the contracts are the same.
    unsafe {
        if out.numel() > 0 && !map_small(body, compute, operands, out, None) {
            map_larger(formula, compute, operands, out);
        }
    }
}

/// A loop over halves takes its numbers as `f32`.
#[inline]
fn read_as(operand: Input<'_>, dtype: DType) -> DType {
    if matches!((operand, dtype), (Input::Scalar(_), DType::F16 | DType::BF16)) { DType::F32 } else { dtype }
}

/// The fast path for small contiguous operands and single numbers, for which planning would cost more than the loop.
/// Returns false, having written nothing, for any others. An operand that is also `out` is copied first, into
/// `scratch` if there is one.
#[inline(always)]
unsafe fn map_small(
    body: Loop,
    compute: DType,
    operands: &[Input<'_>],
    out: &Array,
    mut scratch: Option<&mut Scratch>,
) -> bool {
    const STAGE_BYTES: usize = 768;
    let length = out.numel();
    if length > threads::GRAIN || out.dtype() != compute || !out.layout().is_contiguous() {
        return false;
    }
    let (bytes, out) = (length * compute.itemsize(), out.start());
    let mut stages = MaybeUninit::<[[u64; STAGE_BYTES / 8]; MAX_FORMULA_OPERANDS]>::uninit();
    let (mut starts, mut pattern) = ([std::ptr::null_mut(); MAX_FORMULA_OPERANDS], AccessPattern::PLAIN);
    for (position, &operand) in operands.iter().enumerate() {
        let stage = stages.as_mut_ptr().cast::<u8>().wrapping_add(position * STAGE_BYTES);
        starts[position] = stage;
        match operand {
            Input::Array(array) if array.dtype() != compute => return false,
            Input::Array(array) if array.numel() == length && array.layout().is_contiguous() => {
                let start = array.start();
                if start != out {
                    starts[position] = start;
                } else if bytes <= STAGE_BYTES {
                    // SAFETY: both have room for `length` elements.
                    unsafe { stage.copy_from_nonoverlapping(start, bytes) };
                } else if let Some(scratch) = scratch.as_mut().filter(|_| bytes <= Scratch::BYTES) {
                    starts[position] = scratch.start();
                    // SAFETY: as above. Any other operand that goes there has the same elements.
                    unsafe { scratch.start().copy_from_nonoverlapping(start, bytes) };
                } else {
                    return false;
                }
            }
            Input::Array(array) if array.layout().span().len() > 1 => return false,
            _ => {
                let dtype = read_as(operand, compute);
                // SAFETY: the stage has room for a burst.
                unsafe { fill(operand, stage, dtype, length.min(BURST / dtype.itemsize())) };
                pattern.numbers[position] = matches!(operand, Input::Scalar(_));
                pattern.repeat(position);
            }
        }
    }
    // SAFETY: each start is now a run of `length` elements or a repeated burst, and none is `out`'s.
    unsafe { body(Shared(out).write(0, bytes), &starts, length, &pattern) };
    true
}

/// It is apart from [`map`], whose smallest calls would pay for the scratch space on the stack.
#[inline(never)]
unsafe fn map_larger(formula: &Formula, dtype: DType, operands: &[Input<'_>], out: &Array) {
    // SAFETY: the contract of `map`.
    unsafe {
        if !map_small(formula.cpu.computing_in(dtype), dtype, operands, out, Some(&mut Scratch::new())) {
            map_tiles(formula, dtype, operands, out);
        }
    }
}

/// Runs the formula as a fused kernel of one step.
unsafe fn map_tiles(formula: &Formula, dtype: DType, operands: &[Input<'_>], out: &Array) {
    let apply = FusedValue { action: Action::Apply(formula, (0..operands.len()).collect()), dtype };
    let mut steps = [apply; MAX_FORMULA_OPERANDS + 1];
    steps.iter_mut().zip(operands).for_each(|(step, &operand)| {
        *step = FusedValue { action: Action::Read(operand), dtype: read_as(operand, dtype) }
    });
    let (steps, stores) = (&steps[..=operands.len()], &[(operands.len(), out)]);
    // SAFETY: the contract of `map`.
    unsafe { interpreter::run(&FusedKernel { order: out.layout(), steps, stores, sums: &[] }) }
        .expect("only sums need memory");
}
