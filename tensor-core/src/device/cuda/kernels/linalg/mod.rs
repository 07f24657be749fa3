//! The primitives of linear algebra, on cuSOLVER and cuBLAS.
//!
//! Their routines work in place on column-major matrices, so each primitive starts with a copy, and its results are
//! column-major views. Many small matrices go to a batched routine, and others take a call each.

mod operands;
mod spectral;

use super::{
    launch::{Launch, source},
    output,
    product::describe,
};
use crate::{
    device::{
        Array, Eigh, Linalg, Lu, SingularVectors, Svd, Triangle,
        cuda::runtime::{Gpu, Items, Triangular},
    },
    dtype::DType,
    error::Result,
};
use operands::{Part, check_size, copy, copy_leading, items, pointers, sizes_of, zero_info};

/// Whether a batched routine serves `batch` matrices of this size. It gives each only a block or a few, so the larger
/// they are, the more of them it takes to fill the GPU.
fn suits_batched(batch: usize, size: usize) -> bool {
    const MAX_SIZE: usize = 256;
    const SIZE_PER_MATRIX: usize = 16;
    batch > 1 && size <= MAX_SIZE.min(batch.saturating_mul(SIZE_PER_MATRIX))
}

impl Linalg for Gpu {
    fn lu(&self, a: &Array) -> Result<Lu> {
        let [batch, m, n] = sizes_of(a);
        let (solver, factors) = (self.solver(a.dtype(), batch)?, copy(self, a, Part::Whole)?);
        let (pivots, info) = (output(self, &[batch, m.min(n)], DType::I32)?, zero_info(a)?);
        // SAFETY: the arrays are new, and of these sizes.
        unsafe {
            if m == n && suits_batched(batch, n) {
                let pointers = pointers(self, items(&factors), batch)?;
                solver.getrf_batched(n as i32, items(&pointers), items(&pivots), items(&info))?;
            } else {
                solver.getrf([m as i32, n as i32], items(&factors), items(&pivots), items(&info))?;
            }
        }
        Ok(Lu { factors, pivots, info })
    }

    fn swap_rows(&self, b: &Array, pivots: &Array, reverse: bool) -> Result<Array> {
        let ([batch, rows, columns], strides) = (sizes_of(b), pivots.layout().strides());
        let out = copy(self, b, Part::Whole)?;
        let mut launch = Launch::new(self, source!(=> "linalg/swap_rows.cu"));
        launch.element("T", b.dtype()).output("out", &out).input("pivots", pivots).count("reverse", reverse);
        launch.integer("matrix_stride", strides[0] as i64).integer("pivot_stride", strides[1] as i64);
        launch.count("count", batch * columns).count("rows", rows).count("columns", columns);
        // SAFETY: the copy is new, and there are no more pivots than rows.
        unsafe { launch.count("swaps", pivots.sizes()[1]).run_threads(batch * columns) }.map(|()| out)
    }

    fn solve_triangular(&self, a: &Array, b: &Array, triangle: Triangle) -> Result<Array> {
        /// One call on this many columns fills the GPU. Before CUDA 12.1, the batched routine is wrong for far more.
        const MAX_BATCHED_COLUMNS: usize = 1 << 16;
        let [batch, n, columns] = sizes_of(b);
        check_size(n, n)?;
        let (solver, x) = (self.solver(a.dtype(), batch)?, copy(self, b, Part::Whole)?);
        let a = if describe(a).is_some() { a.clone() } else { copy(self, a, Part::Whole)? };
        let stored = describe(&a).expect("its rows or columns are contiguous");
        // To cuBLAS, a row-major matrix is the transpose of what is meant.
        let form = Triangular {
            order: n as i32,
            leading_dimension: stored.leading_dimension,
            is_upper: triangle.upper == stored.is_transposed,
            is_transposed: !stored.is_transposed,
            has_unit_diagonal: triangle.unit,
        };
        let step = (stored.stride * a.dtype().itemsize()) as u64;
        let operands = [Items { address: stored.address, step }, items(&x)];
        // SAFETY: `a` is described from its layout, and `x` is new.
        unsafe {
            if suits_batched(batch, n) && columns <= MAX_BATCHED_COLUMNS {
                let [a, x] = operands.map(|matrices| pointers(self, matrices, batch));
                solver.trsm(form, columns as i32, [a?, x?].each_ref().map(items), true)?;
            } else {
                solver.trsm(form, columns as i32, operands, false)?;
            }
        }
        Ok(x)
    }

    fn cholesky(&self, a: &Array) -> Result<(Array, Array)> {
        let [batch, n, _] = sizes_of(a);
        let (solver, info) = (self.solver(a.dtype(), batch)?, zero_info(a)?);
        let factors = copy(self, a, Part::Lower)?;
        // SAFETY: the arrays are new, and of these sizes.
        unsafe {
            if suits_batched(batch, n) {
                solver.potrf_batched(n as i32, items(&pointers(self, items(&factors), batch)?), items(&info))?;
            } else {
                solver.potrf(n as i32, items(&factors), items(&info))?;
            }
            let mut launch = Launch::new(self, source!(=> "linalg/check_diagonal.cu"));
            launch.element("T", a.dtype()).input("factors", &factors).output("info", &info);
            launch.count("order", n).count("count", batch).run_threads(batch)?;
        }
        Ok((copy(self, &factors, Part::Lower)?, info))
    }

    fn qr(&self, a: &Array, full: bool) -> Result<(Array, Array)> {
        let [batch, m, n] = sizes_of(a);
        let (k, inner) = (m.min(n), if full { m } else { m.min(n) });
        check_size(m, inner)?;
        let (solver, factors) = (self.solver(a.dtype(), batch)?, copy(self, a, Part::Whole)?);
        let (tau, sizes) = (output(self, &[batch, k], a.dtype())?, [m as i32, n as i32]);
        // SAFETY: the arrays are new, and of these sizes.
        let q = unsafe {
            if suits_batched(batch, m.max(n)) {
                let [of_factors, of_tau] = [&factors, &tau].map(|array| pointers(self, items(array), batch));
                solver.geqrf_batched(sizes, items(&of_factors?), items(&of_tau?))?;
                let q = output(self, &[batch, m, inner], a.dtype())?;
                let mut launch = Launch::new(self, source!(=> "linalg/reflect.cu"));
                launch.element("T", a.dtype()).input("factors", &factors).input("tau", &tau).output("q", &q);
                launch.count("rows", m).count("columns", inner).count("reflectors", k).count("matrix_stride", m * n);
                launch.count("count", batch * inner).run_threads(batch * inner)?;
                q
            } else {
                // It could only name an argument that is wrong, which the status does too.
                let info = output(self, &[batch], DType::I32)?;
                solver.geqrf(sizes, items(&factors), items(&tau), items(&info))?;
                let q = copy_leading(self, &factors, Part::Whole, [batch, m, inner])?;
                solver.orgqr([m, inner, k].map(|size| size as i32), items(&q), items(&tau), items(&info))?;
                q
            }
        };
        Ok((q, copy_leading(self, &factors, Part::Upper, [batch, inner, n])?))
    }

    fn svd(&self, a: &Array, vectors: SingularVectors) -> Result<Svd> {
        spectral::svd(self, a, vectors)
    }

    fn eigh(&self, a: &Array, vectors: bool) -> Result<Eigh> {
        spectral::eigh(self, a, vectors)
    }
}
