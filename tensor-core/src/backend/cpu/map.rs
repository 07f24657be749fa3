//! Elementwise formulas.
//!
//! A formula is compiled to one loop for each type, over contiguous runs. The [`machine`] brings any other operand
//! (strided, broadcast, or of another dtype) into that form.

use super::{
    machine,
    simd::vectorized,
    threads,
    transfer::{Cell, Tile, transfer},
};
use crate::{
    backend::{Action, Formula, Input, Kernel, MOST_OPERANDS, Step},
    dtype::DType,
    scalar::{Lane, NumberFormula, RealFormula},
    storage::Array,
};
use std::{mem::MaybeUninit, num::Wrapping};

/// Reads `length` elements from each operand, and writes as many to `out`, which overlaps none of them.
type Loop = unsafe fn(operands: &[*mut u8], out: *mut u8, length: usize);

/// A formula's loops, for each type that it can be computed in.
pub(in crate::backend) struct Loops {
    f32: Loop,
    f64: Loop,
    /// For `i64`, `i32` and `u8`.
    integers: Option<[Loop; 3]>,
}

macro_rules! compile {
    ($Formula:ident, $type:ty) => {
        // SAFETY: the contract of `Loop`.
        |operands, out, length| unsafe {
            run::<$type, N>(
                operands,
                out,
                length,
                #[inline(always)]
                |values| <F as $Formula<N>>::apply(values),
            )
        }
    };
}

impl Loops {
    pub(in crate::backend) const fn of_reals<F: RealFormula<N>, const N: usize>() -> Self {
        Self { f32: compile!(RealFormula, f32), f64: compile!(RealFormula, f64), integers: None }
    }

    pub(in crate::backend) const fn of_numbers<F: NumberFormula<N>, const N: usize>() -> Self {
        let integers: [Loop; 3] = [
            compile!(NumberFormula, Wrapping<i64>),
            compile!(NumberFormula, Wrapping<i32>),
            compile!(NumberFormula, Wrapping<u8>),
        ];
        Self { integers: Some(integers), ..Self::of_reals::<F, N>() }
    }

    #[inline]
    pub(super) fn computing_in(&self, dtype: DType) -> Loop {
        match (dtype, &self.integers) {
            (DType::F32, _) => self.f32,
            (DType::F64, _) => self.f64,
            (DType::I64, Some(loops)) => loops[0],
            (DType::I32, Some(loops)) => loops[1],
            (DType::U8, Some(loops)) => loops[2],
            _ => unreachable!("this formula does not compute in {dtype}"),
        }
    }
}

#[inline(always)]
unsafe fn run<T: Lane, const N: usize>(
    operands: &[*mut u8],
    out: *mut u8,
    length: usize,
    formula: impl Fn([T; N]) -> T,
) {
    let operands = *<&[*mut u8; N]>::try_from(operands).expect("one pointer for each operand");
    // Plain `while` loops, since iterators would make unoptimised builds many times slower, and slower to compile.
    vectorized!({
        let mut position = 0;
        while position < length {
            let (mut values, mut operand) = ([T::of(0.0); N], 0);
            while operand < N {
                // SAFETY: the contract of `Loop`.
                values[operand] = unsafe { *operands[operand].cast::<T>().add(position) };
                operand += 1;
            }
            // SAFETY: the contract of `Loop`.
            unsafe { *out.cast::<T>().add(position) = formula(values) };
            position += 1;
        }
    });
}

/// See [`Backend::map`](crate::backend::Backend::map).
#[inline]
pub(super) unsafe fn map(formula: &Formula, compute: DType, operands: &[Input<'_>], out: &Array) {
    let body = formula.cpu.computing_in(compute);
    // SAFETY: the contracts are the same.
    unsafe {
        if out.numel() > 0 && !map_small(body, compute, operands, out) {
            map_tiles(formula, compute, operands, out);
        }
    }
}

/// Serves small contiguous operands and single numbers, for which planning would cost more than the loop.
/// Returns false, having written nothing, for any others.
#[inline]
unsafe fn map_small(body: Loop, compute: DType, operands: &[Input<'_>], out: &Array) -> bool {
    const STAGE_BYTES: usize = 768;
    let length = out.numel();
    if length > threads::GRAIN || out.dtype() != compute || !out.layout().is_contiguous() {
        return false;
    }
    let mut stages = MaybeUninit::<[[u64; STAGE_BYTES / 8]; MOST_OPERANDS]>::uninit();
    let mut starts = [std::ptr::null_mut(); MOST_OPERANDS];
    for (position, &operand) in operands.iter().enumerate() {
        let step = match operand {
            Input::Scalar(_) => 0,
            Input::Array(array) if array.dtype() != compute => return false,
            Input::Array(array) if array.numel() == length && array.layout().is_contiguous() => {
                if array.start() != out.start() {
                    starts[position] = array.start();
                    continue;
                }
                1
            }
            Input::Array(array) if array.numel() == 1 => 0,
            Input::Array(_) => return false,
        };
        if length * compute.itemsize() > STAGE_BYTES {
            return false;
        }
        let mut cell = Cell::default();
        let from = Tile { start: cell.locate(operand, compute).0, dtype: compute, strides: [0, step] };
        starts[position] = stages.as_mut_ptr().cast::<u8>().wrapping_add(position * STAGE_BYTES);
        // SAFETY: the operand has `length` elements or is one repeated, and the stage has room for them.
        unsafe { transfer(from, Tile::packed(starts[position], compute, length), [1, length]) };
    }
    // SAFETY: each start is now a run of `length` elements, and none is `out`'s.
    unsafe { body(&starts[..operands.len()], out.start(), length) };
    true
}

/// Runs the formula as a kernel of one step.
#[inline(never)]
unsafe fn map_tiles(formula: &Formula, dtype: DType, operands: &[Input<'_>], out: &Array) {
    let apply = Step { action: Action::Apply(formula, (0..operands.len()).collect()), dtype };
    let mut steps = [apply; MOST_OPERANDS + 1];
    steps.iter_mut().zip(operands).for_each(|(step, &operand)| step.action = Action::Read(operand));
    let (steps, stores) = (&steps[..=operands.len()], &[(operands.len(), out)]);
    // SAFETY: the contract of `map`.
    unsafe { machine::run(&Kernel { order: out.layout(), steps, stores, sums: &[] }) }.expect("only sums need memory");
}
