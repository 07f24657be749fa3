//! QR by blocks of reflections. faer's own drops a column that lies within `16 m ε` of the others, which in `f32` is
//! far more than rounding.

use super::{
    Real, Threads, by_columns, column, column_mut,
    householder::{BLOCK, Reflections, blocks, join, make_reflection, reflect},
    real::{largest, normalize},
};
use faer::{
    MatMut,
    reborrow::{IntoConst, Reborrow, ReborrowMut},
};

pub(super) fn decompose<T: Real>(mut a: MatMut<'_, T>, q: MatMut<'_, T>, mut r: MatMut<'_, T>, threads: Threads) {
    // Scaling every matrix would flush the small columns of one whose columns differ widely.
    let safe = T::MIN_POSITIVE.sqrt()..T::EPSILON / T::MIN_POSITIVE;
    let unit = T::of(if safe.contains(&largest(a.rb())) { 1.0 } else { normalize(a.rb_mut()) });
    let t = factor(a.rb_mut(), threads).t;
    for j in 0..r.ncols() {
        let rows = r.nrows().min(j + 1);
        let (upper, lower) = column_mut(r.rb_mut(), j).split_at_mut(rows);
        upper.iter_mut().zip(column(a.rb(), j)).for_each(|(out, &element)| *out = element * unit);
        lower.fill(T::of(0.0));
    }
    Reflections { v: a.rb().get(.., ..t.len() / BLOCK), t }.expand(q, threads);
}

/// Leaves `R` in the upper triangle of `a`, and returns `Q`.
pub(super) fn factor<T: Real>(mut a: MatMut<'_, T>, threads: Threads) -> Reflections<'_, T> {
    let count = a.nrows().min(a.ncols());
    let mut factors = vec![T::of(0.0); BLOCK * count];
    for (block, t) in blocks(count).zip(factors.chunks_mut(BLOCK * BLOCK)) {
        let mut t = by_columns(t, BLOCK).get_mut(..block.len(), ..);
        let (mut panel, rest) = a.rb_mut().get_mut(block.start.., block.start..).split_at_col_mut(block.len());
        factor_panel(panel.rb_mut(), t.rb_mut());
        if rest.ncols() > 0 {
            threads.for_tiles(rest, 2 * BLOCK, &|_, tile| reflect(panel.rb(), t.rb(), true, tile));
        }
    }
    Reflections { v: a.into_const().get(.., ..count), t: factors }
}

/// Halves the columns, so that most of the work is in matrix products.
fn factor_panel<T: Real>(mut a: MatMut<'_, T>, mut t: MatMut<'_, T>) {
    let split = a.ncols() / 2;
    if split == 0 {
        t[(0, 0)] = make_reflection(column_mut(a, 0)).tau;
        return;
    }
    let (mut left, mut right) = a.rb_mut().split_at_col_mut(split);
    let (mut first, _, _, second) = t.rb_mut().split_at_mut(split, split);
    factor_panel(left.rb_mut(), first.rb_mut());
    reflect(left.rb(), first.rb(), true, right.rb_mut());
    factor_panel(right.get_mut(split.., ..), second);
    join(a.rb(), t, split);
}
