//! The primitives of linear algebra. Small matrices are factored several at a time, in the lanes of vectors, and others
//! one at a time, in place in a copy. The sizes alone choose, so a matrix gives the same bits in any batch.
//!
//! Factors are stored by columns, as PyTorch's are, and solutions by rows.

mod operands;

use super::{Shared, workspace};
use crate::{
    device::{Array, Eigh, Linalg, Lu, SingularVectors, Svd, Triangle, cpu::Cpu},
    dtype::DType,
    error::Result,
    scalar::with_lane,
};
use operands::{
    BATCH_INNERMOST, BY_COLUMNS, BY_ROWS, batch, copied, copied_with_padding, dimensions, is_small, item, item_mut,
    run_large, run_small, transposed, uninit, with_contiguous_items, zeros,
};
use tenshape_numerics::linalg::{self as numerics, Kernels, System, Task};

impl Linalg for Cpu {
    fn lu(&self, a: &Array) -> Result<Lu> {
        with_lane!(a.dtype(), float T => lu::<T>(a))
    }

    fn swap_rows(&self, b: &Array, pivots: &Array, reverse: bool) -> Result<Array> {
        with_lane!(b.dtype(), float T => solve::<T>(b, Some((pivots, reverse)), &[], b))
    }

    fn solve_triangular(&self, a: &Array, b: &Array, triangle: Triangle) -> Result<Array> {
        with_lane!(b.dtype(), float T => solve::<T>(a, None, &[triangle], b))
    }

    fn lu_solve(&self, factors: &Array, pivots: &Array, b: &Array) -> Result<Array> {
        let triangles = [Triangle::UNIT_LOWER, Triangle::UPPER];
        with_lane!(b.dtype(), float T => solve::<T>(factors, Some((pivots, false)), &triangles, b))
    }

    fn cholesky(&self, a: &Array) -> Result<(Array, Array)> {
        with_lane!(a.dtype(), float T => cholesky::<T>(a))
    }

    fn qr(&self, a: &Array, full: bool) -> Result<(Array, Array)> {
        with_lane!(a.dtype(), float T => qr::<T>(a, full))
    }

    fn svd(&self, a: &Array, vectors: SingularVectors) -> Result<Svd> {
        let [_, m, n] = dimensions(a);
        let tall = if m < n { &transposed(a) } else { a };
        let mut svd = with_lane!(a.dtype(), float T => svd_of_tall::<T>(tall, vectors))?;
        svd.vectors = svd.vectors.map(|(u, v)| if m < n { (v, transposed(&u)) } else { (u, transposed(&v)) });
        Ok(svd)
    }

    fn eigh(&self, a: &Array, vectors: bool) -> Result<Eigh> {
        with_lane!(a.dtype(), float T => eigh::<T>(a, vectors))
    }
}

fn lu<T: Kernels>(a: &Array) -> Result<Lu> {
    let [count, m, n] = dimensions(a);
    // SAFETY: the results are new and have the sizes that the kernels need, and each matrix goes to one thread.
    unsafe {
        if is_small(a) {
            // Only other kernels read these.
            let factors = uninit(a.sizes(), &BATCH_INNERMOST, a.dtype())?;
            let (pivots, info) =
                (uninit(&[count, m.min(n)], &[1, 0], DType::I32)?, uninit(&[count], &[0], DType::I32)?);
            run_small::<T>(
                Task::Lu { a: batch(a), factors: batch(&factors), pivots: batch(&pivots), info: batch(&info) },
                a,
                n,
            );
            return Ok(Lu { factors, pivots, info });
        }
        let ((factors, padded), pivots) = (copied_with_padding(a)?, zeros(&[count, m.min(n)], &[0, 1], DType::I32)?);
        let info = run_large(a, &|i, threads| Ok(T::lu(item_mut(&padded, i), [m, n], item_mut(&pivots, i), threads)))?;
        Ok(Lu { factors, pivots, info })
    }
}

/// Swaps the rows of `b`, and then solves with each of the `triangles` of `a`, which is not read if there are none.
fn solve<T: Kernels>(a: &Array, pivots: Option<(&Array, bool)>, triangles: &[Triangle], b: &Array) -> Result<Array> {
    let ([_, n, columns], reverse) = (dimensions(b), pivots.is_some_and(|(_, reverse)| reverse));
    let triangles =
        &Vec::from_iter(triangles.iter().map(|&Triangle { upper, unit }| numerics::Triangle { upper, unit }));
    // SAFETY: as in `lu`, and an item of an operand is dense, or has gaps only in memory that we own.
    unsafe {
        if is_small(b) {
            let (x, pivots) = (uninit(b.sizes(), &BY_ROWS, b.dtype())?, pivots.map(|(pivots, _)| batch(pivots)));
            run_small::<T>(
                Task::Solve { a: batch(a), pivots, reverse, triangles, b: batch(b), x: batch(&x) },
                b,
                n + 4,
            );
            return Ok(x);
        }
        let (a, stride, is_by_rows) = match *a.layout().strides().last_chunk().expect("matrices") {
            _ if triangles.is_empty() => (a.clone(), 0, false),
            [1, stride] if stride >= n as isize && !a.is_foreign() => (a.clone(), stride as usize, false),
            _ => (with_contiguous_items(a)?, n, true),
        };
        let a = &a;
        let (x, pivots) = (copied(b, BY_ROWS)?, pivots.map(|(pivots, _)| with_contiguous_items(pivots)).transpose()?);
        run_large(if columns > n { b } else { a }, &|i, threads| {
            let a = if triangles.is_empty() { &[] } else { item(a, i) };
            let pivots = pivots.as_ref().map_or(&[][..], |pivots| item(pivots, i));
            T::solve(
                System { a, stride, is_by_rows, triangles, pivots, reverse },
                item_mut(&x, i),
                [n, columns],
                threads,
            );
            Ok(0)
        })?;
        Ok(x)
    }
}

fn cholesky<T: Kernels>(a: &Array) -> Result<(Array, Array)> {
    let [count, n, _] = dimensions(a);
    // SAFETY: as in `lu`.
    unsafe {
        if is_small(a) {
            let (l, info) = (uninit(a.sizes(), &BY_COLUMNS, a.dtype())?, uninit(&[count], &[0], DType::I32)?);
            run_small::<T>(Task::Cholesky { a: batch(a), l: batch(&l), info: batch(&info) }, a, n);
            return Ok((l, info));
        }
        let l = copied(a, BY_COLUMNS)?;
        let info = run_large(a, &|i, threads| Ok(T::cholesky(item_mut(&l, i), n, threads)))?;
        Ok((l, info))
    }
}

fn qr<T: Kernels>(a: &Array, full: bool) -> Result<(Array, Array)> {
    let [count, m, n] = dimensions(a);
    let width = if full { m } else { m.min(n) };
    let (q, r) =
        (zeros(&[count, m, width], &BY_COLUMNS, a.dtype())?, zeros(&[count, width, n], &BY_COLUMNS, a.dtype())?);
    // SAFETY: as in `lu`.
    unsafe {
        if is_small(a) {
            run_small::<T>(Task::Qr { a: batch(a), q: batch(&q), r: batch(&r) }, a, 4 * n);
        } else {
            let a = copied(a, BY_COLUMNS)?;
            run_large(&a, &|i, threads| {
                T::qr(item_mut(&a, i), [m, n], item_mut(&q, i), item_mut(&r, i), threads);
                Ok(0)
            })?;
        }
    }
    Ok((q, r))
}

/// Its `vectors` are `U` and `V`, and not `Vh`.
fn svd_of_tall<T: Kernels>(a: &Array, wanted: SingularVectors) -> Result<Svd> {
    let ([count, m, n], matrices) = (dimensions(a), |sizes: [usize; 3]| zeros(&sizes, &BY_COLUMNS, a.dtype()));
    let vectors = match wanted {
        SingularVectors::None => None,
        SingularVectors::Reduced => Some((matrices([count, m, n])?, matrices([count, n, n])?)),
        SingularVectors::Full => Some((matrices([count, m, m])?, matrices([count, n, n])?)),
    };
    let values = zeros(&[count, n], &[0, 1], a.dtype())?;
    // SAFETY: as in `lu`, and each call has a workspace of its own.
    let info = unsafe {
        if is_small(a) {
            let (info, vectors) =
                (uninit(&[count], &[0], DType::I32)?, vectors.as_ref().map(|(u, v)| [batch(u), batch(v)]));
            run_small::<T>(Task::Svd { a: batch(a), values: batch(&values), vectors, info: batch(&info) }, a, 32 * n);
            info
        } else {
            let (a, length) = (copied(a, BY_COLUMNS)?, numerics::svd_workspace([m, n], vectors.is_some()));
            run_large(&a, &|i, threads| {
                let (work, vectors) = (workspace(&[length], a.dtype())?, vectors.as_ref());
                let (work, vectors) =
                    (Shared::start_of(&work).write(0, length), vectors.map(|(u, v)| [item_mut(u, i), item_mut(v, i)]));
                Ok((!T::svd(item_mut(&a, i), [m, n], item_mut(&values, i), vectors, work, threads)).into())
            })?
        }
    };
    Ok(Svd { values, vectors, info })
}

fn eigh<T: Kernels>(a: &Array, wanted: bool) -> Result<Eigh> {
    let [count, n, _] = dimensions(a);
    let values = zeros(&[count, n], &[0, 1], a.dtype())?;
    // SAFETY: as in `svd_of_tall`.
    unsafe {
        if is_small(a) {
            let vectors = wanted.then(|| uninit(a.sizes(), &BY_COLUMNS, a.dtype())).transpose()?;
            let info = uninit(&[count], &[0], DType::I32)?;
            let task = Task::Eigh {
                a: batch(a),
                values: batch(&values),
                vectors: vectors.as_ref().map(batch),
                info: batch(&info),
            };
            run_small::<T>(task, a, 16 * n);
            return Ok(Eigh { values, vectors, info });
        }
        let (a, length) = (copied(a, BY_COLUMNS)?, numerics::eigh_workspace(n, wanted));
        let info = run_large(&a, &|i, threads| {
            let work = workspace(&[length], a.dtype())?;
            let work = Shared::start_of(&work).write(0, length);
            Ok((!T::eigh(item_mut(&a, i), item_mut(&values, i), wanted, work, threads)).into())
        })?;
        Ok(Eigh { values, vectors: wanted.then_some(a), info })
    }
}
