//! Triangular solves, with the right-hand sides shared among threads.

use super::{Real, System, Threads, Triangle, by_columns};
use faer::{MatMut, MatRef, Par, linalg::triangular_solve, reborrow::ReborrowMut};

pub(super) fn solve<T: Real>(system: System<'_, T>, b: &mut [T], [n, columns]: [usize; 2], threads: Threads) {
    let System { a, stride, is_by_rows, triangles, pivots, reverse } = system;
    for step in 0..pivots.len() {
        let i = if reverse { pivots.len() - 1 - step } else { step };
        let rows = [i, pivots[i] as usize - 1].map(|row| row * columns..(row + 1) * columns);
        // The two overlap only if the row stays where it is.
        if let Ok([row, other]) = b.get_disjoint_mut(rows) {
            row.swap_with_slice(other);
        }
    }
    if triangles.is_empty() {
        return;
    }
    let a = MatRef::from_column_major_slice_with_stride(a, n, n, stride);
    let a = if is_by_rows { a.transpose() } else { a };
    threads.for_tiles(by_columns(b, columns).transpose_mut(), n, &|_, mut tile| {
        triangles.iter().for_each(|&triangle| substitute(a, triangle, tile.rb_mut()));
    });
}

/// Replaces `b` with the solution of `a x = b`.
pub(super) fn substitute<T: Real>(a: MatRef<'_, T>, Triangle { upper, unit }: Triangle, b: MatMut<'_, T>) {
    let (a, b) = if upper { (a.reverse_rows_and_cols(), b.reverse_rows_mut()) } else { (a, b) };
    if unit {
        triangular_solve::solve_unit_lower_triangular_in_place(a, b, Par::Seq);
    } else {
        triangular_solve::solve_lower_triangular_in_place(a, b, Par::Seq);
    }
}
