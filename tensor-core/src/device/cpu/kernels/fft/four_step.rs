//! The four-step algorithm, which makes a long transform of many short ones, so that threads can share it.
//!
//! A line is read as a matrix. Its columns are transformed, multiplied by twiddle factors, and written as rows. The
//! transform of that matrix's columns is then the result, in order.

use super::{
    super::{Shared, transfer::Tile, workspace},
    Part,
    cache::cached,
    lanes::{PARTS, Signs},
    line::LinePlan,
    pass::{Blocks, Pass},
    untangle::Untangler,
};
use crate::{
    Complex,
    device::{
        Array, FftKind,
        cpu::runtime::{simd::vectorized, threads},
    },
    dtype::DType,
    error::Result,
};
use std::{f64::consts::TAU, sync::Arc};

/// A shorter line of complex numbers stays in the cache, where rustfft alone is faster.
const MIN_LENGTH: usize = 1 << 17;
/// With more lines than this, threads share the lines instead.
const MAX_LINES: usize = 3;
/// The twiddle factors of column `FINE * a + b` are those of `FINE * a` times those of `b`, which keeps the tables small.
const FINE: usize = 16;
/// The pairs of bins that a thread untangles at a time.
const PAIRS_PER_UNIT: usize = 1 << 12;

/// Whether to use it for so many `lines`. That must not depend on the thread count, since it changes the last bits.
pub(super) fn suits(kind: FftKind, length: usize, lines: usize) -> bool {
    lines <= MAX_LINES && matrix_of(kind, length).is_some()
}

/// The rows and columns of a matrix that is nearly square, if the line is long and makes one.
fn matrix_of(kind: FftKind, length: usize) -> Option<[usize; 2]> {
    let samples_per_number = if kind == kind.complex() { 1 } else { 2 };
    let numbers = length / samples_per_number;
    if numbers < MIN_LENGTH || !length.is_multiple_of(samples_per_number) {
        return None;
    }
    let rows = (numbers.isqrt() / 4..=numbers.isqrt()).rfind(|&rows| numbers.is_multiple_of(rows))?;
    Some([rows, numbers / rows])
}

pub(super) struct FourStep<T> {
    kind: FftKind,
    length: usize,
    /// Their lengths are the numbers of rows and of columns.
    plans: [LinePlan<T>; 2],
    /// The twiddle factors of the first `FINE` columns, and of every `FINE`th.
    twiddles: [Vec<T>; 2],
    untangler: Option<Untangler<T>>,
}

impl<T: Part> FourStep<T> {
    /// The `kind` and `length` must [suit](suits) it.
    pub(super) fn cached(kind: FftKind, length: usize) -> Result<Arc<Self>> {
        cached(kind, length, length / 4, || {
            let [rows, columns] = matrix_of(kind, length).expect("the length suits");
            let turn = if kind.is_inverse() { TAU } else { -TAU } / (rows * columns) as f64;
            let twiddle = |power: usize| {
                let (sin, cos) = libm::sincos(turn * power as f64);
                [T::of(cos), T::of(sin)]
            };
            let table = |end: usize, step: usize| {
                (0..end).step_by(step).flat_map(|column| (0..rows).flat_map(move |row| twiddle(row * column))).collect()
            };
            Self {
                kind,
                length,
                plans: [rows, columns].map(|length| LinePlan::new(kind.complex(), length)),
                twiddles: [table(FINE, 1), table(columns, FINE)],
                untangler: (kind != kind.complex()).then(|| Untangler::new(length, kind.is_inverse())),
            }
        })
    }

    /// Transforms the contiguous `x` along its last axis.
    pub(super) fn run(&self, x: &Array, scale: T) -> Result<Array> {
        let (mut sizes, last, [size, out_size]) = (*x.sizes(), x.sizes().len() - 1, self.kind.sizes(self.length));
        sizes[last] = out_size;
        let (out, dtype) =
            (workspace(&sizes, self.kind.output_dtype(x.dtype()))?, FftKind::Complex.output_dtype(x.dtype()));
        let halved = workspace(&[if self.kind == FftKind::RealInverse { self.length / 2 } else { 0 }], dtype)?;
        for line in 0..x.numel() / size {
            let [from, to] = [(x, size), (&out, out_size)]
                .map(|(array, size)| array.start().wrapping_add(line * size * array.dtype().itemsize()));
            // SAFETY: these are whole lines of their arrays, and `out` and `halved` are new.
            unsafe {
                match &self.untangler {
                    None => self.transform(from, to, dtype, scale)?,
                    Some(untangler) if self.kind == FftKind::Real => {
                        self.transform(from, to, dtype, T::of(1.0))?;
                        untangle(untangler, to, to, scale);
                    }
                    Some(untangler) => {
                        untangle(untangler, from, halved.start(), scale);
                        self.transform(halved.start(), to, dtype, T::of(1.0))?;
                    }
                }
            }
        }
        Ok(out)
    }

    /// The complex transform of one line.
    ///
    /// # Safety
    /// `from` holds the matrix, and `to` has room for it and is this call's alone.
    unsafe fn transform(&self, from: *mut u8, to: *mut u8, dtype: DType, scale: T) -> Result<()> {
        let [rows, columns] = self.plans.each_ref().map(|plan| plan.length);
        let (input, output) = (Tile::contiguous(from, dtype, columns), Tile::contiguous(to, dtype, rows));
        let (input, output) = (&input, &output);
        let first = Blocks { count: 1, lines: columns, locate: &|_| [input.transposed(), *output] };
        let second = Blocks { count: 1, lines: rows, locate: &|_| [output.transposed(); 2] };
        // SAFETY: the caller's promise.
        unsafe {
            let twiddle = |column: usize, parts: &mut [T]| self.twiddle(column, parts);
            Pass { epilogue: Some(&twiddle), ..Pass::new(&self.plans[0], scale) }.run(&first)?;
            Pass::new(&self.plans[1], T::of(1.0)).run(&second)
        }
    }

    fn twiddle(&self, column: usize, parts: &mut [T]) {
        /// Returns how many parts it has done.
        #[inline(always)]
        fn multiply<T: Part, const N: usize>(parts: &mut [T], fine: &[T], coarse: &[T]) -> usize {
            let (signs, count) = (Signs::<T, N>::new(), parts.len());
            let factors = fine.as_chunks().0.iter().zip(coarse.as_chunks().0);
            for (numbers, (&fine, &coarse)) in parts.as_chunks_mut().0.iter_mut().zip(factors) {
                // Otherwise the compiler vectorises across the steps too, which takes many shuffles.
                std::hint::black_box(());
                *numbers = signs.product(*numbers, signs.product(fine, coarse));
            }
            count - count % N
        }
        let fine = &self.twiddles[0][column % FINE * parts.len()..];
        let coarse = &self.twiddles[1][column / FINE * parts.len()..];
        vectorized!(writing parts, {
            let done = multiply::<T, PARTS>(parts, fine, coarse);
            multiply::<T, 2>(&mut parts[done..], &fine[done..], &coarse[done..]);
        });
    }
}

/// [`Untangler::run`] for all of one line, on many threads.
unsafe fn untangle<T: Part>(untangler: &Untangler<T>, from: *mut u8, to: *mut u8, scale: T) {
    let [from, to] = [from, to].map(|start| Shared(start.cast::<Complex<T>>()));
    threads::split(untangler.pairs().div_ceil(PAIRS_PER_UNIT), 4 * PAIRS_PER_UNIT, &|units| {
        let pairs = units.start * PAIRS_PER_UNIT..untangler.pairs().min(units.end * PAIRS_PER_UNIT);
        // SAFETY: the caller's promise, and no two pairs share a bin.
        unsafe { untangler.run((from.at(0), 0), (to.at(0), 0), 1, pairs, scale) }
    });
}
