//! Loops that read and write halves where they lie. Staging them as `f32` takes longer than a cheap formula does.
//!
//! They need AVX-512. With narrower vectors, the compiler leaves long formulas scalar, which is slower than staging.

use super::access::{AccessPattern, Cursor, NONE, Starts};
use crate::{
    device::cpu::runtime::{
        cache::BURST,
        half::{Half, WIDEST},
        vector::Vector,
    },
    scalar::RealFormula,
};
use std::{arch::x86_64::__m512, mem::MaybeUninit};

/// A [`Loop`](super::loops::Loop) whose result, and any operands but numbers, are of a half type.
#[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
pub(crate) unsafe fn fill_rows<H: Half, F: RealFormula<N>, const N: usize>(
    out: &mut [MaybeUninit<u8>],
    operands: &Starts,
    columns: usize,
    pattern: &AccessPattern,
) {
    // SAFETY: the contract of `Loop`.
    let numbers: [_; N] = std::array::from_fn(|at| pattern.numbers[at].then(|| unsafe { *operands[at].cast::<f32>() }));
    let results = out.as_mut_ptr().cast::<H>();
    let in_last_burst = columns % (BURST / size_of::<H>());
    for row in 0..out.len() / size_of::<H>() / columns {
        let mut cursor = Cursor::<H, N>::at_row(operands, row, results.wrapping_add(row * columns), pattern);
        pattern.walk::<[H; WIDEST], _>(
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
        cursor.advance(columns - in_last_burst, pattern, NONE);
        for position in in_last_burst - columns % WIDEST..in_last_burst {
            // SAFETY: the contract of `Loop`.
            unsafe {
                let read = |operand: usize| (*cursor.operands[operand].add(position)).widened();
                let values = std::array::from_fn(|operand| numbers[operand].unwrap_or_else(|| read(operand)));
                *cursor.out.add(position) = H::rounded(F::apply(values));
            }
        }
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
