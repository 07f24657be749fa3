//! LU with partial pivoting, by halving the columns. Unlike faer's own, it carries on past a pivot of 0.

use super::{
    Real, Threads, Triangle, column_mut,
    lanes::{Lanes, Vectorized},
    multiply,
    solve::substitute,
};
use faer::{
    Accum, MatMut,
    reborrow::{Reborrow, ReborrowMut},
};

/// The most columns that are factored with no matrix product.
const PANEL: usize = 8;

pub(super) fn factor<T: Real>(mut a: MatMut<'_, T>, pivots: &mut [i32], threads: Threads) -> i32 {
    factor_columns(a.rb_mut(), pivots, threads);
    (0..pivots.len()).position(|k| a[(k, k)] == T::of(0.0)).map_or(0, |k| k as i32 + 1)
}

fn factor_columns<T: Real>(a: MatMut<'_, T>, pivots: &mut [i32], threads: Threads) {
    let (n, k) = (a.ncols(), pivots.len());
    if n == k && n <= PANEL {
        return Panel { a, pivots }.run();
    }
    let split = if n > k { k } else { (n / 2).next_multiple_of(PANEL) };
    let ((mut left, mut right), (first, second)) = (a.split_at_col_mut(split), pivots.split_at_mut(split));
    factor_columns(left.rb_mut(), first, threads);
    let (diagonal, below) = left.rb().split_at_row(split);
    threads.for_tiles(right.rb_mut(), split, &|_, mut tile| {
        swap_rows(tile.rb_mut(), first);
        let (mut top, bottom) = tile.split_at_row_mut(split);
        substitute(diagonal, Triangle { upper: false, unit: true }, top.rb_mut());
        multiply(bottom, Accum::Add, -1.0, below, top.rb());
    });
    if split < k {
        factor_columns(right.split_at_row_mut(split).1, second, threads);
        threads.for_tiles(left.split_at_row_mut(split).1, 8, &|_, tile| swap_rows(tile, second));
        second.iter_mut().for_each(|pivot| *pivot += split as i32);
    }
}

fn swap_rows<T>(mut a: MatMut<'_, T>, pivots: &[i32]) {
    for j in 0..a.ncols() {
        let column = column_mut(a.rb_mut(), j);
        pivots.iter().enumerate().for_each(|(i, &pivot)| column.swap(i, pivot as usize - 1));
    }
}

/// A few columns, and at least as many rows.
struct Panel<'a, T> {
    a: MatMut<'a, T>,
    pivots: &'a mut [i32],
}

impl<T: Real> Vectorized<T> for Panel<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run_with<V: Lanes<Element = T>>(self, _: V) {
        let Self { mut a, pivots } = self;
        for (k, position) in pivots.iter_mut().enumerate() {
            let (mut chosen, mut greatest) = (k, 0);
            for (i, element) in column_mut(a.rb_mut(), k).iter().enumerate().skip(k) {
                if element.weight() > greatest {
                    std::hint::cold_path();
                    (chosen, greatest) = (i, element.weight());
                }
            }
            *position = chosen as i32 + 1;
            for j in 0..a.ncols() {
                column_mut(a.rb_mut(), j).swap(k, chosen);
            }
            let (left, mut right) = a.rb_mut().split_at_col_mut(k + 1);
            let (&mut pivot, factors) = column_mut(left, k)[k..].split_first_mut().expect("the panel is not wide");
            if greatest != 0 {
                for factor in &mut *factors {
                    *factor /= pivot;
                }
            }
            for j in 0..right.ncols() {
                let (&mut top, rest) = column_mut(right.rb_mut(), j)[k..].split_first_mut().expect("as above");
                for (element, &factor) in rest.iter_mut().zip(&*factors) {
                    *element -= factor * top;
                }
            }
        }
    }
}
