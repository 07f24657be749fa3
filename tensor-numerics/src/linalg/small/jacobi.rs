//! Eigenvalues and singular values by two-sided Jacobi rotations.
//!
//! Every lane takes the same steps, and one that has converged is rotated by 0. The vectors are products of rotations,
//! so they are orthogonal whatever the rank.
#![allow(clippy::needless_range_loop, reason = "the indices are those of the formulas")]

use super::{Column, Square, direct::swap_where};
use crate::linalg::lanes::Lanes;

/// Convergence is quadratic, and takes fewer than 15 sweeps.
const MAX_SWEEPS: usize = 60;

/// A matrix whose columns follow those of the one being diagonalised, with its number of rows. It may have none.
pub(super) type Vectors<'a, V> = (&'a mut Square<V>, usize);

/// The matrix `[[cos, sin], [-sin, cos]]`.
#[derive(Clone, Copy)]
struct Rotation<V> {
    cos: V,
    sin: V,
}

impl<V: Lanes> Rotation<V> {
    /// The rotation that diagonalises `[[first, off], [off, second]]`, and how much that takes from `first` and adds to
    /// `second`.
    #[inline(always)]
    fn diagonalizing(first: V, off: V, second: V) -> (Self, V) {
        let (one, gap, twice) = (off.splat(1.0), second - first, off + off);
        let divisor = (gap.abs() + (gap * gap + twice * twice).sqrt()).max(twice.abs());
        let tan = twice.times_sign(gap) / divisor.max(off.splat(V::MIN_POSITIVE));
        let cos = one / (one + tan * tan).sqrt();
        (Self { cos, sin: tan * cos }, tan * off)
    }

    /// The row `[x, y]` times the rotation.
    #[inline(always)]
    fn apply(self, x: V, y: V) -> (V, V) {
        (self.cos * x - self.sin * y, self.sin * x + self.cos * y)
    }

    #[inline(always)]
    fn apply_to_columns(self, a: &mut Square<V>, rows: usize, [p, q]: [usize; 2]) {
        for i in 0..rows {
            (a[i][p], a[i][q]) = self.apply(a[i][p], a[i][q]);
        }
    }
}

/// Whether off-diagonal elements with this sum of `squares` matter beside their two diagonal ones.
#[inline(always)]
fn matters<V: Lanes>(squares: V, first: V, second: V) -> V::Mask {
    squares.gt((first * second).abs() * first.splat(V::EPSILON * V::EPSILON) + first.splat(V::MIN_POSITIVE))
}

/// Divides `a` by a power of two near its largest element, which it returns. That keeps squares in range.
#[inline(always)]
pub(super) fn normalize<V: Lanes>(a: &mut Square<V>, [m, n]: [usize; 2]) -> V {
    let mut largest = a[0][0].splat(0.0);
    for i in 0..m {
        for j in 0..n {
            largest = largest.max(a[i][j].abs());
        }
    }
    let unit = largest.power_of_two();
    let scale = unit.splat(1.0) / unit;
    for i in 0..m {
        for j in 0..n {
            a[i][j] = a[i][j] * scale;
        }
    }
    unit
}

/// Diagonalises the symmetric `a`. Returns 1 in the lanes that did not converge.
#[inline(always)]
pub(super) fn eigh<V: Lanes>(a: &mut Square<V>, n: usize, values: &mut Column<V>, (v, rows): Vectors<'_, V>) -> V {
    let [zero, one] = [a[0][0].splat(0.0), a[0][0].splat(1.0)];
    let mut rotated = zero;
    for _ in 0..MAX_SWEEPS {
        rotated = zero;
        for q in 1..n {
            for p in 0..q {
                let (first, off, second) = (a[p][p], a[p][q], a[q][q]);
                let is_active = matters(off * off, first, second);
                if !zero.any(is_active) {
                    continue;
                }
                rotated = one.select(is_active, rotated);
                let (rotation, shift) = Rotation::diagonalizing(first, off.select(is_active, zero), second);
                for i in 0..n {
                    let (x, y) = rotation.apply(a[i][p], a[i][q]);
                    (a[i][p], a[i][q]) = (x, y);
                    (a[p][i], a[q][i]) = (x, y);
                }
                let off = zero.select(is_active, off);
                (a[p][p], a[p][q], a[q][p], a[q][q]) = (first - shift, off, off, second + shift);
                rotation.apply_to_columns(v, rows, [p, q]);
            }
        }
        if !zero.any(rotated.gt(zero)) {
            break;
        }
    }
    for i in 0..n {
        values[i] = a[i][i];
    }
    sort(values, n, false, &mut [(v, rows)]);
    rotated
}

/// Diagonalises the square `a`, and rotates `U` and `V` along. Returns 1 in the lanes that did not converge.
#[inline(always)]
pub(super) fn svd<V: Lanes>(a: &mut Square<V>, n: usize, values: &mut Column<V>, mut sides: [Vectors<'_, V>; 2]) -> V {
    let [zero, one] = [a[0][0].splat(0.0), a[0][0].splat(1.0)];
    let [(u, u_rows), (v, v_rows)] = &mut sides;
    let mut rotated = zero;
    for _ in 0..MAX_SWEEPS {
        rotated = zero;
        for q in 1..n {
            for p in 0..q {
                let (first, above, below, second) = (a[p][p], a[p][q], a[q][p], a[q][q]);
                let is_active = matters(above * above + below * below, first, second);
                if !zero.any(is_active) {
                    continue;
                }
                rotated = one.select(is_active, rotated);
                let block = [first, above.select(is_active, zero), below.select(is_active, zero), second];
                let ([left, right], [first, second]) = diagonalize_block(block);
                right.apply_to_columns(a, n, [p, q]);
                for j in 0..n {
                    (a[p][j], a[q][j]) = left.apply(a[p][j], a[q][j]);
                }
                (a[p][q], a[q][p]) = (zero.select(is_active, above), zero.select(is_active, below));
                (a[p][p], a[q][q]) = (first, second);
                left.apply_to_columns(u, *u_rows, [p, q]);
                right.apply_to_columns(v, *v_rows, [p, q]);
            }
        }
        if !zero.any(rotated.gt(zero)) {
            break;
        }
    }
    for j in 0..n {
        values[j] = a[j][j].abs();
        for i in 0..*u_rows {
            u[i][j] = u[i][j].times_sign(a[j][j]);
        }
    }
    sort(values, n, true, &mut sides);
    rotated
}

/// For a 2×2 `block`, the rotations for which `leftᵀ block right` is diagonal, and that diagonal.
#[inline(always)]
fn diagonalize_block<V: Lanes>([first, above, below, second]: [V; 4]) -> ([Rotation<V>; 2], [V; 2]) {
    let [zero, one] = [first.splat(0.0), first.splat(1.0)];
    // One rotation of the rows makes it symmetric.
    let (trace, skew) = (first + second, above - below);
    let (squares, is_skewed) = (trace * trace + skew * skew, (skew * skew).gt(first.splat(V::MIN_POSITIVE / 4.0)));
    let length = squares.sqrt();
    let (cos, sin) = (trace.abs() / length, skew.times_sign(trace) / length);
    let turn = Rotation { cos: cos.select(is_skewed, one), sin: sin.select(is_skewed, zero) };
    let ((first, below), (above, second)) = (turn.apply(first, below), turn.apply(above, second));
    let (right, shift) = Rotation::diagonalizing(first, (above + below) * first.splat(0.5), second);
    let (cos, sin) = right.apply(turn.cos, turn.sin);
    ([Rotation { cos, sin }, right], [first - shift, second + shift])
}

/// Sorts `values` by insertion, which needs no branch, and the columns of `vectors` with them.
#[inline(always)]
fn sort<V: Lanes>(values: &mut Column<V>, n: usize, descending: bool, vectors: &mut [Vectors<'_, V>]) {
    for end in 1..n {
        for j in (0..end).rev() {
            let (x, y) = (values[j], values[j + 1]);
            let is_misplaced = if descending { y.gt(x) } else { x.gt(y) };
            (values[j], values[j + 1]) = swap_where(is_misplaced, x, y);
            for (matrix, rows) in &mut *vectors {
                for row in &mut matrix[..*rows] {
                    (row[j], row[j + 1]) = swap_where(is_misplaced, row[j], row[j + 1]);
                }
            }
        }
    }
}
