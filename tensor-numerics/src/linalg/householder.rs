//! Products of Householder reflections, in faer's form: a block of them is `I - V T⁻¹ Vᵀ`, where `T` is upper
//! triangular. It has each reflection's `tau` on its diagonal, and `Vᵀ V` above that.

use super::{Real, Threads, by_columns, multiply};
use faer::{
    Accum, ColMut, Conj, MatMut, MatRef, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        householder::{self, HouseholderInfo},
        matmul::triangular::{self, BlockStructure},
    },
    reborrow::ReborrowMut,
};
use std::ops::Range;

/// The reflections in a block.
pub(super) const BLOCK: usize = 32;

/// Reflects `x` onto its first axis. Its other elements become those of `v`, whose first is 1, in `I - v vᵀ / tau`.
pub(super) fn make_reflection<T: Real>(x: &mut [T]) -> HouseholderInfo<T> {
    let (head, tail) = x.split_first_mut().expect("there is something to reflect");
    householder::make_householder_in_place(head, ColMut::from_slice_mut(tail))
}

/// Multiplies `x` by a block of reflections, or by its transpose.
pub(super) fn reflect<T: Real>(v: MatRef<'_, T>, t: MatRef<'_, T>, transposed: bool, x: MatMut<'_, T>) {
    let scratch =
        householder::apply_block_householder_on_the_left_in_place_scratch::<T>(v.nrows(), v.ncols(), x.ncols());
    let apply = match transposed {
        true => householder::apply_block_householder_transpose_on_the_left_in_place_with_conj,
        false => householder::apply_block_householder_on_the_left_in_place_with_conj,
    };
    apply(v, t, Conj::No, x, Par::Seq, MemStack::new(&mut MemBuffer::new(scratch)));
}

/// Given the two diagonal blocks of `t` that meet at `split`, fills the block that joins them.
pub(super) fn join<T: Real>(v: MatRef<'_, T>, t: MatMut<'_, T>, split: usize) {
    let (width, mut corner) = (v.ncols(), t.get_mut(..split, split..));
    let (left, right) = v.get(split.., ..).split_at_col(split);
    let [(left_top, left_rest), (right_top, right_rest)] = [left, right].map(|half| half.split_at_row(width - split));
    let (full, unit) = (BlockStructure::Rectangular, BlockStructure::UnitTriangularLower);
    let left_top = left_top.transpose();
    triangular::matmul(corner.rb_mut(), full, Accum::Replace, left_top, full, right_top, unit, T::of(1.0), Par::Seq);
    multiply(corner, Accum::Add, 1.0, left_rest.transpose(), right_rest);
}

/// An orthogonal matrix, as a product of reflections.
pub(super) struct Reflections<'a, T> {
    /// The vectors, below the diagonal.
    pub v: MatRef<'a, T>,
    /// The `T` of each block in turn, by columns of [`BLOCK`] elements.
    pub t: Vec<T>,
}

impl<'a, T: Real> Reflections<'a, T> {
    /// From the first columns of `v`, with a `tau` for each.
    pub(super) fn new(v: MatRef<'a, T>, taus: &[T], threads: Threads) -> Self {
        fn fill<T: Real>(v: MatRef<'_, T>, mut t: MatMut<'_, T>, taus: &[T]) {
            if let [tau] = *taus {
                t[(0, 0)] = tau;
                return;
            }
            let split = taus.len() / 2;
            fill(v.get(.., ..split), t.rb_mut().get_mut(..split, ..split), &taus[..split]);
            fill(v.get(split.., split..), t.rb_mut().get_mut(split.., split..), &taus[split..]);
            join(v, t, split);
        }
        let (v, mut t) = (v.get(.., ..taus.len()), vec![T::of(0.0); BLOCK * taus.len()]);
        threads.for_each(blocks(taus.len()).zip(t.chunks_mut(BLOCK * BLOCK)), v.nrows() * BLOCK * 4, |(block, t)| {
            fill(v.get(block.start.., block.clone()), by_columns(t, BLOCK).get_mut(..block.len(), ..), &taus[block]);
        });
        Self { v, t }
    }

    /// Multiplies `x` by this matrix.
    pub(super) fn apply(&self, x: MatMut<'_, T>, threads: Threads) {
        threads.for_tiles(x, self.v.ncols(), &|_, tile| self.apply_blocks(tile, usize::MAX));
    }

    /// Writes its first columns to `q`.
    pub(super) fn expand(&self, q: MatMut<'_, T>, threads: Threads) {
        // The last tiles are the dearest, since a column of the identity is changed only by the reflections up to it.
        let width = q.ncols();
        threads.for_tiles(q.reverse_cols_mut(), self.v.ncols(), &|skipped, tile| {
            let (mut tile, end) = (tile.reverse_cols_mut(), width - skipped);
            let first = end - tile.ncols();
            tile.fill(T::of(0.0));
            tile.rb_mut().get_mut(first..end, ..).diagonal_mut().fill(T::of(1.0));
            self.apply_blocks(tile, end);
        });
    }

    /// Applies the blocks that start before `end`.
    fn apply_blocks(&self, mut x: MatMut<'_, T>, end: usize) {
        let t = MatRef::from_column_major_slice(&self.t, BLOCK, self.v.ncols());
        for block in blocks(self.v.ncols()).rev().filter(|block| block.start < end) {
            let (v, t) = (self.v.get(block.start.., block.clone()), t.get(..block.len(), block.clone()));
            reflect(v, t, false, x.rb_mut().get_mut(block.start.., ..));
        }
    }
}

pub(super) fn blocks(count: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
    (0..count).step_by(BLOCK).map(move |start| start..count.min(start + BLOCK))
}
