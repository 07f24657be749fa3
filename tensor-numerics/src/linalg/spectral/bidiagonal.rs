//! Reduces a matrix that is not wide to an upper bidiagonal one.
//!
//! Memory is the limit, so each step makes one pass over the matrix. While a column is in the cache, it gets the previous
//! step's two reflections, which are `A -= u yᵀ + z vᵀ`, and adds to the products that the next two need.

use super::{Banded, PADDING, unpack_reflection};
use crate::linalg::{
    Real, column_mut,
    householder::make_reflection,
    lanes::{Lanes, Vectorized, dot, vectors, vectors_mut},
};
use faer::{MatMut, reborrow::ReborrowMut};

/// The columns that a pass takes together.
const GROUP: usize = 4;

/// `a` is padded. It is left with the reflections of columns below its diagonal, and `right` gets those of rows below its
/// subdiagonal.
pub(super) struct Reduction<'a, T> {
    pub a: MatMut<'a, T>,
    pub sizes: [usize; 2],
    pub right: MatMut<'a, T>,
}

/// The vectors of a step. All are padded, and are 0 at the rows and columns that are finished.
struct Step<T> {
    u: Vec<T>,
    y: Vec<T>,
    z: Vec<T>,
    v: Vec<T>,
    /// The next `u`.
    next: Vec<T>,
    /// Row `k`, once it has been reflected by `next`.
    row: Vec<T>,
    /// The matrix times `row`.
    product: Vec<T>,
}

impl<T: Real> Vectorized<T> for Reduction<'_, T> {
    /// With the `tau` of each reflection of rows. The last off-diagonal element is a 0 past the last column.
    type Output = (Banded<T>, Vec<T>);

    #[inline(always)]
    fn run_with<V: Lanes<Element = T>>(self, zero: V) -> Self::Output {
        let (Self { mut a, sizes: [m, n], mut right }, nothing) = (self, T::of(0.0));
        let [u, z, next, product, y, v, row] =
            [m, m, m, m, n, n, n].map(|size| vec![nothing; size.next_multiple_of(PADDING)]);
        let mut step = Step { u, y, z, v, next, row, product };
        let (mut found, mut right_taus) = (Banded::new(), Vec::new());
        for k in 0..n {
            let current = &mut column_mut(a.rb_mut(), k)[..m];
            let (y_k, v_k) = (step.y[k], step.v[k]);
            for ((element, &u), &z) in current[k..].iter_mut().zip(&step.u[k..]).zip(&step.z[k..]) {
                *element -= u * y_k + z * v_k;
            }
            let tau = make_reflection(&mut current[k..]).tau;
            found.diagonal.push(current[k].wide());
            found.taus.push(tau);
            if k + 1 == n {
                found.off_diagonal.push(0.0);
                break;
            }
            unpack_reflection(current, k, &mut step.next);

            (step.y[k], step.v[k]) = (nothing, nothing);
            step.product.fill(nothing);
            for j in ((k + 1) / GROUP * GROUP..n).step_by(GROUP) {
                step.pass(zero, a.rb_mut().get_mut(.., j..j + GROUP), [k, j], T::of(1.0) / tau);
            }
            std::mem::swap(&mut step.u, &mut step.next);

            let reflection = make_reflection(&mut step.row[k + 1..n]);
            let (head, scale) = (step.row[k + 1], T::of(1.0) / reflection.tau);
            found.off_diagonal.push(head.wide());
            right_taus.push(reflection.tau);
            unpack_reflection(&step.row[..n], k + 1, &mut step.v);
            column_mut(right.rb_mut(), k).copy_from_slice(&step.v[..n]);

            // `v` is the row less `head` on its first axis, times `factor`. That gives the product with `v` with no pass.
            let factor = if scale == nothing { nothing } else { reflection.head_with_beta_inv };
            let (overlap, first) = (dot(zero, &step.y, &step.v), &column_mut(a.rb_mut(), k + 1)[k + 1..m]);
            step.z[..=k].fill(nothing);
            let terms = step.product[k + 1..].iter().zip(first).zip(&step.u[k + 1..]);
            for (z, ((&product, &first), &u)) in step.z[k + 1..].iter_mut().zip(terms) {
                *z = ((product - head * first) * factor - u * overlap) * scale;
            }
        }
        (found, right_taus)
    }
}

impl<T: Real> Step<T> {
    /// Takes the columns from `j` on through step `k`, whose reflection of columns has `scale` for `1 / tau`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the compiler unrolls these loops into registers")]
    fn pass<V: Lanes<Element = T>>(&mut self, zero: V, group: MatMut<'_, T>, [k, j]: [usize; 2], scale: T) {
        let rows = k - k % PADDING..self.u.len();
        let (left, right) = group.split_at_col_mut(2);
        let [(first, second), (third, fourth)] = [left.split_at_col_mut(1), right.split_at_col_mut(1)];
        let mut columns = [column_mut(first, 0), column_mut(second, 0), column_mut(third, 0), column_mut(fourth, 0)];
        let out = vectors_mut::<V>(&mut self.product[rows.clone()]);
        let count = out.len();
        let [u, z, next] = [&self.u, &self.z, &self.next].map(|x| &vectors::<V>(&x[rows.clone()])[..count]);

        let [mut y_j, mut v_j, mut sums, mut weights] = [[zero; GROUP]; 4];
        for c in 0..GROUP {
            (y_j[c], v_j[c]) = (zero.splat(-self.y[j + c].wide()), zero.splat(-self.v[j + c].wide()));
        }
        let parts = columns.each_mut().map(|x| &mut vectors_mut::<V>(&mut x[rows.clone()])[..count]);
        for i in 0..count {
            let (u, z, next) = (zero.load(u[i]), zero.load(z[i]), zero.load(next[i]));
            for c in 0..GROUP {
                let x = z.mul_add(v_j[c], u.mul_add(y_j[c], zero.load(parts[c][i])));
                (parts[c][i], sums[c]) = (x.raw(), x.mul_add(next, sums[c]));
            }
        }
        for c in (0..GROUP).filter(|c| j + c > k) {
            self.y[j + c] = sums[c].sum() * scale;
            self.row[j + c] = columns[c][k] - self.y[j + c];
            weights[c] = zero.splat(self.row[j + c].wide());
        }
        let parts = columns.each_ref().map(|x| &vectors::<V>(&x[rows.clone()])[..count]);
        for i in 0..count {
            let mut total = zero.load(out[i]);
            for c in 0..GROUP {
                total = zero.load(parts[c][i]).mul_add(weights[c], total);
            }
            out[i] = total.raw();
        }
    }
}
