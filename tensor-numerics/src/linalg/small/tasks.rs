//! For each group of matrices: loads them, runs a kernel, and stores its results.
//!
//! Each function needs what [`Kernels::small`](crate::linalg::Kernels::small) does, and passes that promise on.

use super::{Batch, Column, Group, MAX_SIZE, Square, direct, jacobi};
use crate::linalg::{Real, Triangle, lanes::Lanes};

type Matrices<V> = Batch<<V as Lanes>::Element>;

#[inline(always)]
fn square<V: Lanes>(zero: V) -> Square<V> {
    [[zero; MAX_SIZE]; MAX_SIZE]
}

#[inline(always)]
pub(super) unsafe fn lu<V: Lanes>(
    zero: V,
    groups: impl Iterator<Item = Group>,
    [a, factors]: [Matrices<V>; 2],
    [pivots, info]: [Batch<i32>; 2],
) {
    let ([m, n], mut work, mut swaps) = (a.extent(), square(zero), [zero; MAX_SIZE]);
    for group in groups {
        // SAFETY: the caller's promise.
        unsafe {
            a.load(group, &mut work);
            info.store_positions(group, &[direct::lu(&mut work, [m, n], &mut swaps)]);
            factors.store(group, &work);
            pivots.store_positions(group, &swaps[..m.min(n)]);
        }
    }
}

/// `b` has `n` rows, and there are `count` pivots, if any.
#[inline(always)]
pub(super) unsafe fn solve<V: Lanes>(
    zero: V,
    groups: impl Iterator<Item = Group>,
    [n, count]: [usize; 2],
    pivots: Option<(Batch<i32>, bool)>,
    triangles: &[Triangle],
    [a, b, x]: [Matrices<V>; 3],
) {
    let (mut work, mut swaps, mut vector) = (square(zero), [zero; MAX_SIZE], [[zero; MAX_SIZE]]);
    for group in groups {
        // SAFETY: the caller's promise.
        unsafe {
            if !triangles.is_empty() {
                Batch { sizes: [n, n], ..a }.load(group, &mut work);
            }
            if let Some((pivots, _)) = pivots {
                for (k, lanes) in swaps[..count].iter_mut().enumerate() {
                    *lanes = pivots.gather(group, [0, k], zero, |pivot| Real::of(pivot.into()));
                }
            }
            for j in 0..b.sizes[1] {
                b.column(j, n).load(group, &mut vector);
                if let Some((_, reverse)) = pivots {
                    direct::swap_rows(&mut vector[0], n, &swaps[..count], reverse);
                }
                for &triangle in triangles {
                    direct::substitute(&work, n, triangle, &mut vector[0]);
                }
                x.column(j, n).store(group, &vector);
            }
        }
    }
}

#[inline(always)]
pub(super) unsafe fn cholesky<V: Lanes>(
    zero: V,
    groups: impl Iterator<Item = Group>,
    [a, l]: [Matrices<V>; 2],
    info: Batch<i32>,
) {
    let mut work = square(zero);
    for group in groups {
        // SAFETY: the caller's promise.
        unsafe {
            a.load(group, &mut work);
            info.store_positions(group, &[direct::cholesky(&mut work, a.extent()[0])]);
            l.store(group, &work);
        }
    }
}

#[inline(always)]
pub(super) unsafe fn qr<V: Lanes>(zero: V, groups: impl Iterator<Item = Group>, [a, q, r]: [Matrices<V>; 3]) {
    let (mut work, mut basis) = (square(zero), square(zero));
    for group in groups {
        // SAFETY: the caller's promise.
        unsafe {
            a.load(group, &mut work);
            direct::qr(&mut work, a.extent(), &mut basis, q.extent()[1]);
            q.store(group, &basis);
            r.store(group, &work);
        }
    }
}

#[inline(always)]
pub(super) unsafe fn svd<V: Lanes>(
    zero: V,
    groups: impl Iterator<Item = Group>,
    [a, values]: [Matrices<V>; 2],
    vectors: Option<[Matrices<V>; 2]>,
    info: Batch<i32>,
) {
    let ([m, n], mut found) = (a.extent(), [zero; MAX_SIZE]);
    let [[u_rows, width], [v_rows, _]] = vectors.map_or([[0; 2]; 2], |[u, v]| [u.extent(), v.extent()]);
    let (mut work, mut left, mut right) = (square(zero), square(zero), square(zero));
    for group in groups {
        // SAFETY: the caller's promise.
        unsafe {
            a.load(group, &mut work);
            let unit = jacobi::normalize(&mut work, [m, n]);
            direct::qr(&mut work, [m, n], &mut left, width);
            direct::set_identity(&mut right, [v_rows, n]);
            let failed = jacobi::svd(&mut work, n, &mut found, [(&mut left, u_rows), (&mut right, v_rows)]);
            info.store_positions(group, &[failed]);
            store_values(values, group, &found, unit);
            if let Some([u, v]) = vectors {
                u.store(group, &left);
                v.store(group, &right);
            }
        }
    }
}

#[inline(always)]
pub(super) unsafe fn eigh<V: Lanes>(
    zero: V,
    groups: impl Iterator<Item = Group>,
    [a, values]: [Matrices<V>; 2],
    vectors: Option<Matrices<V>>,
    info: Batch<i32>,
) {
    let (n, rows) = (a.extent()[0], vectors.map_or(0, |vectors| vectors.extent()[0]));
    let (mut work, mut basis, mut found) = (square(zero), square(zero), [zero; MAX_SIZE]);
    for group in groups {
        // SAFETY: the caller's promise.
        unsafe {
            a.load(group, &mut work);
            (1..n).for_each(|i| (0..i).for_each(|j| work[j][i] = work[i][j]));
            let unit = jacobi::normalize(&mut work, [n, n]);
            direct::set_identity(&mut basis, [rows, n]);
            info.store_positions(group, &[jacobi::eigh(&mut work, n, &mut found, (&mut basis, rows))]);
            store_values(values, group, &found, unit);
            if let Some(vectors) = vectors {
                vectors.store(group, &basis);
            }
        }
    }
}

/// Stores the values of a matrix that was divided by `unit`.
#[inline(always)]
unsafe fn store_values<V: Lanes>(values: Matrices<V>, group: Group, found: &Column<V>, unit: V) {
    for (j, &value) in found[..values.extent()[1]].iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe { values.scatter(group, [0, j], value * unit, |element| element) }
    }
}
