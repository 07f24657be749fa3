//! Loops that read and write halves directly, since converting a tile to `f32` and back outlasts a cheap formula.
//!
//! They need AVX-512. With narrower vectors, the compiler leaves long formulas scalar, which is slower still.

use super::{
    access::{AccessPattern, Cursor, NONE, Starts},
    loops::Loop,
};
use crate::{
    device::{
        MAX_FORMULA_OPERANDS,
        cpu::{
            kernels::Shared,
            runtime::{
                cache::BURST,
                half::{Half, WIDEST},
                vector::Vector,
            },
        },
    },
    scalar::RealFormula,
};
use std::{arch::x86_64::__m512, mem::MaybeUninit};

/// A [`Loop`] whose result and operands are of the half type `H`, except that a number is an `f32`.
#[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
pub(crate) unsafe fn fill_rows<H: Half, F: RealFormula<N>, const N: usize, const TUNED: bool>(
    out: &mut [MaybeUninit<u8>],
    operands: &Starts,
    columns: usize,
    pattern: &AccessPattern,
) {
    // SAFETY: the contract of `Loop`.
    let numbers = unsafe { numbers::<N>(operands, pattern) };
    let results = out.as_mut_ptr().cast::<H>();
    for row in 0..out.len() / size_of::<H>() / columns {
        let cursor = Cursor::<H, N>::at_row(operands, row, results.wrapping_add(row * columns), pattern);
        pattern.walk::<[H; WIDEST], _, TUNED>(
            columns / WIDEST,
            cursor,
            #[inline(always)]
            |cursor| cursor.prefetch(pattern),
            #[inline(always)]
            |cursor, group| {
                // SAFETY: the contract of `Loop`, and the group is whole.
                unsafe { fill_vector::<H, F, N>(cursor, numbers, group * WIDEST) }
            },
            #[inline(always)]
            |cursor, groups| cursor.advance(groups * WIDEST, pattern, NONE),
        );
        if !columns.is_multiple_of(WIDEST) {
            let out = results.wrapping_add(row * columns).cast();
            // SAFETY: the contract of `Loop`.
            unsafe { fill_tail(fill_rows::<H, F, N, TUNED>, out, &operands[..N], [row, columns], pattern) };
        }
    }
}

/// The value of each operand that is a number. It is not generic over the formula, so its closures are compiled once.
#[inline(always)]
unsafe fn numbers<const N: usize>(operands: &Starts, pattern: &AccessPattern) -> [Option<f32>; N] {
    // SAFETY: the contract of `Loop`.
    std::array::from_fn(|at| pattern.numbers[at].then(|| unsafe { *operands[at].cast::<f32>() }))
}

/// Computes the elements of a row that follow its last whole vector, by calling `body` on zero-padded copies of them.
/// So no formula needs a scalar loop.
///
/// # Safety
/// As for [`Loop`]. `out` is the start of this row of the result.
#[inline(never)]
unsafe fn fill_tail(
    body: Loop,
    out: *mut u16,
    operands: &[*mut u8],
    [row, columns]: [usize; 2],
    pattern: &AccessPattern,
) {
    let (mut padded, mut starts) = ([[0_u16; WIDEST]; MAX_FORMULA_OPERANDS], [std::ptr::null_mut(); _]);
    let (length, mut results) = (columns % WIDEST, MaybeUninit::<[u16; WIDEST]>::uninit());
    let offset = (columns - length) * size_of::<u16>();
    // SAFETY: the caller's promise, and the tail is shorter than the copies.
    unsafe {
        for (operand, (&start, copy)) in operands.iter().zip(&mut padded).enumerate() {
            starts[operand] = start;
            if !pattern.numbers[operand] {
                let row_start = start.offset(row as isize * pattern.row_steps[operand]);
                let tail = row_start.add(pattern.step(operand, offset - offset % BURST) + offset % BURST);
                copy.as_mut_ptr().copy_from_nonoverlapping(tail.cast(), length);
                starts[operand] = copy.as_mut_ptr().cast();
            }
        }
        body(Shared(results.as_mut_ptr().cast()).write(0, size_of_val(&results)), &starts, WIDEST, pattern);
        out.byte_add(offset).copy_from_nonoverlapping(results.as_ptr().cast(), length);
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the loops index several arrays, and must unroll completely")]
unsafe fn fill_vector<H: Half, F: RealFormula<N>, const N: usize>(
    cursor: &Cursor<H, N>,
    numbers: [Option<f32>; N],
    position: usize,
) {
    let (mut operands, mut results) = ([[0.0; WIDEST]; N], [0.0; WIDEST]);
    // SAFETY: the caller's promise that a vector at this position is inside the runs.
    unsafe {
        for operand in 0..N {
            let vector = match numbers[operand] {
                Some(number) => __m512::splat(number),
                None => H::widen(cursor.operands[operand].add(position)),
            };
            vector.store(operands[operand].as_mut_ptr());
        }
        for lane in 0..WIDEST {
            let mut values = [0.0; N];
            for operand in 0..N {
                values[operand] = operands[operand][lane];
            }
            results[lane] = F::apply(values);
        }
        H::round(__m512::load(results.as_ptr()), cursor.out.add(position));
    }
}
