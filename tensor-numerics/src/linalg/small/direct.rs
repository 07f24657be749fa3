//! The factorisations and solves that take a fixed number of steps.
#![allow(clippy::needless_range_loop, reason = "the indices are those of the formulas")]

use super::{Column, Square};
use crate::linalg::{Triangle, lanes::Lanes};
use std::ops::Range;

/// A loop whose first steps are written out, so that their indices are constants. The compiler finds a whole
/// factorisation too large to unroll.
macro_rules! for_steps {
    (|$k:ident| in $count:expr, $body:block) => {
        for_steps!($k in $count, $body, 0 1 2 3);
        for $k in 4..$count $body
    };
    ($k:ident in $count:expr, $body:block, $($step:literal)*) => {$(
        let $k: usize = $step;
        if $k < $count $body
    )*};
}

/// Swaps `x` and `y` where `mask` is set.
#[inline(always)]
pub(super) fn swap_where<V: Lanes>(mask: V::Mask, x: V, y: V) -> (V, V) {
    (y.select(mask, x), x.select(mask, y))
}

/// `index + 1` in every lane, since pivots and `info` count from 1.
#[inline(always)]
fn position<V: Lanes>(any: V, index: usize) -> V {
    any.splat(f64::from(index as u8 + 1))
}

/// Records `step`, counted from 1, in the lanes of `info` that had not yet failed and now have.
#[inline(always)]
fn note_failure<V: Lanes>(info: V, has_failed: V::Mask, step: usize) -> V {
    position(info, step).select(has_failed, info).select(info.eq(info.splat(0.0)), info)
}

/// Factors `a` in place, and returns its `info`.
#[inline(always)]
pub(super) fn lu<V: Lanes>(a: &mut Square<V>, [m, n]: [usize; 2], pivots: &mut Column<V>) -> V {
    let mut info = a[0][0].splat(0.0);
    for_steps!(|k| in m.min(n), {
        pivots[k] = eliminate(a, [m, n], k);
        info = note_failure(info, a[k][k].eq(info.splat(0.0)), k);
    });
    info
}

/// Step `k` of LU. Returns the position of its pivot.
#[inline(always)]
fn eliminate<V: Lanes>(a: &mut Square<V>, [m, n]: [usize; 2], k: usize) -> V {
    let (mut pivot, mut chosen) = (a[k][k], position(a[k][k], k));
    for i in k + 1..m {
        let is_larger = a[i][k].outweighs(pivot);
        (pivot, chosen) = (a[i][k].select(is_larger, pivot), position(pivot, i).select(is_larger, chosen));
    }
    for i in k + 1..m {
        let is_chosen = position(pivot, i).eq(chosen);
        for j in 0..n {
            (a[k][j], a[i][j]) = swap_where(is_chosen, a[k][j], a[i][j]);
        }
    }
    let divisor = pivot.splat(1.0).select(pivot.eq(pivot.splat(0.0)), pivot);
    for i in k + 1..m {
        let factor = a[i][k] / divisor;
        a[i][k] = factor;
        for j in k + 1..n {
            a[i][j] = a[i][j] - factor * a[k][j];
        }
    }
    chosen
}

#[inline(always)]
pub(super) fn swap_rows<V: Lanes>(x: &mut Column<V>, n: usize, pivots: &[V], reverse: bool) {
    if reverse {
        for k in (0..pivots.len()).rev() {
            swap_with_pivot(x, n, k, pivots[k]);
        }
    } else {
        for k in 0..pivots.len() {
            swap_with_pivot(x, n, k, pivots[k]);
        }
    }
}

/// Swaps `x[k]` with the element at the position `pivot`, which counts from 1.
#[inline(always)]
fn swap_with_pivot<V: Lanes>(x: &mut Column<V>, n: usize, k: usize, pivot: V) {
    let (one, old) = (pivot.splat(1.0), x[k]);
    let (mut candidate, mut new) = (one, old);
    for i in 0..n {
        let is_chosen = candidate.eq(pivot);
        (new, x[i], candidate) = (x[i].select(is_chosen, new), old.select(is_chosen, x[i]), candidate + one);
    }
    x[k] = new;
}

#[inline(always)]
pub(super) fn substitute<V: Lanes>(a: &Square<V>, n: usize, Triangle { upper, unit }: Triangle, x: &mut Column<V>) {
    if upper {
        for i in (0..n).rev() {
            x[i] = solve_row(&a[i], i, i + 1..n, unit, x);
        }
    } else {
        for i in 0..n {
            x[i] = solve_row(&a[i], i, 0..i, unit, x);
        }
    }
}

/// `x[i]`, given its `known` elements.
#[inline(always)]
fn solve_row<V: Lanes>(row: &Column<V>, i: usize, known: Range<usize>, unit: bool, x: &Column<V>) -> V {
    let mut rest = x[i];
    for j in known {
        rest = rest - row[j] * x[j];
    }
    if unit { rest } else { rest / row[i] }
}

/// Factors `a` in place, and returns its `info`.
#[inline(always)]
pub(super) fn cholesky<V: Lanes>(a: &mut Square<V>, n: usize) -> V {
    let [zero, infinity] = [a[0][0].splat(0.0), a[0][0].splat(f64::INFINITY)];
    let mut info = zero;
    for_steps!(|j| in n, {
        for i in j..n {
            let mut rest = a[i][j];
            for k in 0..j {
                rest = rest - a[i][k] * a[j][k];
            }
            (a[j][i], a[i][j]) = (zero, rest);
        }
        // NaN fails this test, and so turns into infinity.
        let pivot = a[j][j].select(a[j][j].gt(zero), infinity);
        info = note_failure(info, pivot.eq(infinity), j);
        a[j][j] = a[j][j].sqrt();
        for i in j + 1..n {
            a[i][j] = a[i][j] / a[j][j];
        }
    });
    info
}

/// Turns `a` into `R`, and fills `width` columns of `q`. The reflections and their signs are LAPACK's.
#[inline(always)]
pub(super) fn qr<V: Lanes>(a: &mut Square<V>, [m, n]: [usize; 2], q: &mut Square<V>, width: usize) {
    let zero = a[0][0].splat(0.0);
    let mut taus = [zero; super::MAX_SIZE];
    for k in 0..m.min(n) {
        taus[k] = make_reflection(a, m, k);
        for j in k + 1..n {
            let mut projection = a[k][j];
            for i in k + 1..m {
                projection = projection + a[i][k] * a[i][j];
            }
            let projection = projection * taus[k];
            a[k][j] = a[k][j] - projection;
            for i in k + 1..m {
                a[i][j] = a[i][j] - projection * a[i][k];
            }
        }
    }
    set_identity(q, [m, width]);
    for k in (0..m.min(n)).rev() {
        for j in k..width {
            let mut projection = q[k][j];
            for i in k + 1..m {
                projection = projection + a[i][k] * q[i][j];
            }
            let projection = projection * taus[k];
            q[k][j] = q[k][j] - projection;
            for i in k + 1..m {
                q[i][j] = q[i][j] - projection * a[i][k];
            }
        }
        for i in k + 1..m {
            a[i][k] = zero;
        }
    }
}

/// Finds the reflection `I - tau v vᵀ` that zeros column `k` below the diagonal, stores `v` there, and returns `tau`.
#[inline(always)]
fn make_reflection<V: Lanes>(a: &mut Square<V>, m: usize, k: usize) -> V {
    let [zero, one] = [a[0][0].splat(0.0), a[0][0].splat(1.0)];
    let mut largest = zero;
    for i in k..m {
        largest = largest.max(a[i][k].abs());
    }
    // Scaling keeps the squares in range.
    let unit = largest.power_of_two();
    let (scale, mut tail) = (one / unit, zero);
    for i in k + 1..m {
        a[i][k] = a[i][k] * scale;
        tail = tail + a[i][k] * a[i][k];
    }
    let (head, is_done) = (a[k][k] * scale, tail.eq(zero));
    let reflected = -(head * head + tail).sqrt().times_sign(head);
    let factor = zero.select(is_done, one / (head - reflected));
    for i in k + 1..m {
        a[i][k] = a[i][k] * factor;
    }
    a[k][k] = a[k][k].select(is_done, reflected * unit);
    zero.select(is_done, (reflected - head) / reflected)
}

#[inline(always)]
pub(super) fn set_identity<V: Lanes>(a: &mut Square<V>, [m, n]: [usize; 2]) {
    for i in 0..m {
        for j in 0..n {
            a[i][j] = a[0][0].splat(if i == j { 1.0 } else { 0.0 });
        }
    }
}
