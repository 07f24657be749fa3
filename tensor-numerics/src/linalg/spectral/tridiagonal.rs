//! Reduces a symmetric matrix to a tridiagonal one.
//!
//! Memory is the limit, so each step makes one pass over the matrix. It applies the previous reflection, which is
//! `A -= v wᵀ + w vᵀ`, and multiplies the result by the vector of the next.

use super::{Banded, PADDING, unpack_reflection};
use crate::linalg::{
    Real, column_mut,
    householder::make_reflection,
    lanes::{Lanes, Vectorized, dot, vectors, vectors_mut},
};
use faer::{MatMut, reborrow::ReborrowMut};

/// `a` is padded, and has the matrix in its lower triangle. It is left with the reflections below its subdiagonal.
pub(super) struct Reduction<'a, T> {
    pub a: MatMut<'a, T>,
    pub n: usize,
}

impl<T: Real> Vectorized<T> for Reduction<'_, T> {
    type Output = Banded<T>;

    #[inline(always)]
    fn run_with<V: Lanes<Element = T>>(self, zero: V) -> Banded<T> {
        let (Self { mut a, n }, nothing) = (self, T::of(0.0));
        let padded = n.next_multiple_of(PADDING);
        // The blocks on the diagonal are kept whole.
        for j in 0..n {
            for i in j - j % PADDING..j {
                a[(i, j)] = a[(j, i)];
            }
        }
        let [mut v, mut w, mut next, mut product] = [(); 4].map(|()| vec![nothing; padded]);
        let mut found = Banded::new();
        for k in 0..n {
            let current = &mut column_mut(a.rb_mut(), k)[..n];
            let (v_k, w_k) = (v[k], w[k]);
            for ((element, &v), &w) in current[k..].iter_mut().zip(&v[k..]).zip(&w[k..]) {
                *element -= v * w_k + w * v_k;
            }
            found.diagonal.push(current[k].wide());
            if k + 1 == n {
                break;
            }
            let tau = make_reflection(&mut current[k + 1..]).tau;
            found.off_diagonal.push(current[k + 1].wide());
            found.taus.push(tau);
            unpack_reflection(current, k + 1, &mut next);

            // With these zeros, a pass can start at an aligned row and column, and leave the finished ones as they are.
            (v[k], w[k]) = (nothing, nothing);
            product.fill(nothing);
            for j in ((k + 1) & !1..n).step_by(2) {
                let (left, right) = a.rb_mut().split_at_col_mut(j + 1);
                pass(zero, [column_mut(left, j), column_mut(right, 0)], j, [&v, &w, &next], &mut product);
            }
            product[..=k].fill(nothing);
            let scale = T::of(1.0) / tau;
            let correction = dot(zero, &product, &next) * scale * T::of(0.5);
            for ((w, &product), &next) in w.iter_mut().zip(&product).zip(&next) {
                *w = (product - correction * next) * scale;
            }
            std::mem::swap(&mut v, &mut next);
        }
        found
    }
}

/// Updates the columns `j` and `j + 1`, and adds their part of the product with `next`.
#[inline(always)]
fn pass<V: Lanes>(
    zero: V,
    columns: [&mut [V::Element]; 2],
    j: usize,
    all: [&[V::Element]; 3],
    product: &mut [V::Element],
) {
    let ([v, w, next], rows) = (all, j - j % PADDING..product.len());
    let splat = |x: &[V::Element], sign: f64| [x[j].wide() * sign, x[j + 1].wide() * sign];
    let [v_j, w_j, next_j] = [splat(v, -1.0), splat(w, -1.0), splat(next, 1.0)];
    let v_j = [zero.splat(v_j[0]), zero.splat(v_j[1])];
    let w_j = [zero.splat(w_j[0]), zero.splat(w_j[1])];
    let next_j = [zero.splat(next_j[0]), zero.splat(next_j[1])];

    let out = vectors_mut::<V>(&mut product[rows.clone()]);
    let count = out.len();
    let [v, w, next] = [v, w, next].map(|x| &vectors::<V>(&x[rows.clone()])[..count]);
    let [first, second] = columns.map(|x| &mut vectors_mut::<V>(&mut x[rows.clone()])[..count]);
    let mut sums = [zero; 2];
    for i in 0..count {
        let (v, w, next) = (zero.load(v[i]), zero.load(w[i]), zero.load(next[i]));
        let x = w.mul_add(v_j[0], v.mul_add(w_j[0], zero.load(first[i])));
        let y = w.mul_add(v_j[1], v.mul_add(w_j[1], zero.load(second[i])));
        (first[i], second[i]) = (x.raw(), y.raw());
        sums = [x.mul_add(next, sums[0]), y.mul_add(next, sums[1])];
        // An element below the diagonal's block also stands for its mirror image.
        if i >= PADDING / V::COUNT {
            out[i] = y.mul_add(next_j[1], x.mul_add(next_j[0], zero.load(out[i]))).raw();
        }
    }
    product[j] += sums[0].sum();
    product[j + 1] += sums[1].sum();
}
