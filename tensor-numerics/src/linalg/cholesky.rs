//! Cholesky's factorisation, a block of columns at a time.

use super::{Real, Threads, Triangle, column_mut, multiply, solve::substitute};
use faer::{
    Accum, MatMut, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch},
        matmul::triangular::{self, BlockStructure},
    },
    reborrow::{Reborrow, ReborrowMut},
};

const BLOCK: usize = 128;

pub(super) fn factor<T: Real>(mut a: MatMut<'_, T>, threads: Threads) -> i32 {
    let n = a.nrows();
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<T>(BLOCK, Par::Seq, Default::default()));
    for start in (0..n).step_by(BLOCK) {
        let width = BLOCK.min(n - start);
        let (mut diagonal, _, mut below, rest) = a.rb_mut().get_mut(start.., start..).split_at_mut(width, width);
        let stack = MemStack::new(&mut scratch);
        let outcome = cholesky_in_place(diagonal.rb_mut(), Default::default(), Par::Seq, stack, Default::default());
        if let Err(LltError::NonPositivePivot { index }) = outcome {
            return (start + index + 1) as i32;
        }
        threads.for_tiles(below.rb_mut().transpose_mut(), width, &|_, tile| {
            substitute(diagonal.rb(), Triangle { upper: false, unit: false }, tile);
        });
        threads.for_tiles(rest, width, &|first, tile| {
            let columns = tile.ncols();
            let (square, lower) = tile.get_mut(first.., ..).split_at_row_mut(columns);
            let (own, others) = below.rb().get(first.., ..).split_at_row(columns);
            let (half, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            triangular::matmul(square, half, Accum::Add, own, full, own.transpose(), full, T::of(-1.0), Par::Seq);
            multiply(lower, Accum::Add, -1.0, others, own.transpose());
        });
    }
    for j in 1..n {
        column_mut(a.rb_mut(), j)[..j].fill(T::of(0.0));
    }
    0
}
