//! LAPACK's routines, for each matrix of a batch. A `_batched` one takes many small matrices in each call.
//!
//! Matrices are column-major, with no gap between their columns. `pointers` holds their addresses, on the GPU.
//!
//! # Safety
//! For every routine, each item must have the size that LAPACK gives that argument, and nothing else may use those
//! that it writes.

use super::{
    Call, Items, MAX_BATCH, Solver,
    sys::{self, Object, Status},
};
use crate::{device::cuda::runtime::driver::library_call::check, dtype::DType, error::Result};
use std::{
    ffi::{c_int, c_schar, c_void},
    ptr,
};

/// A triangular matrix of `[order, order]`, as `trsm` reads it.
#[derive(Clone, Copy)]
pub(crate) struct Triangular {
    pub(crate) order: c_int,
    pub(crate) leading_dimension: c_int,
    /// The triangle that is stored, before any transposition.
    pub(crate) is_upper: bool,
    pub(crate) is_transposed: bool,
    pub(crate) has_unit_diagonal: bool,
}

/// Which singular vectors `gesvd` computes.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum SvdJob {
    None = b'N',
    Reduced = b'S',
    Full = b'A',
}

impl Solver {
    pub(crate) unsafe fn getrf(&self, [m, n]: [c_int; 2], a: Items, pivots: Items, info: Items) -> Result<()> {
        let &sys::CusolverRoutines { cusolverDnSgetrf_bufferSize: query, cusolverDnSgetrf: getrf, .. } =
            self.cusolver();
        // SAFETY: the caller's promise.
        unsafe {
            self.call_cusolver(1, &|call, length| query(call.cusolver, m, n, call.at(a), m, length), &|call| {
                getrf(call.cusolver, m, n, call.at(a), m, call.workspace, call.at(pivots), call.at(info))
            })
        }
    }

    pub(crate) unsafe fn getrf_batched(&self, n: c_int, pointers: Items, pivots: Items, info: Items) -> Result<()> {
        let getrf = self.cublas().cublasSgetrfBatched;
        // SAFETY: the caller's promise.
        self.call_cublas(MAX_BATCH, &|call| unsafe {
            getrf(call.cublas, n, call.at(pointers), n, call.at(pivots), call.at(info), call.count)
        })
    }

    /// Overwrites `b`, of `columns`, with the solution of `a x = b`. If `is_batched`, both are pointers.
    pub(crate) unsafe fn trsm(
        &self,
        form: Triangular,
        columns: c_int,
        [a, b]: [Items; 2],
        is_batched: bool,
    ) -> Result<()> {
        let &sys::CublasRoutines { cublasStrsm_v2: trsm, cublasStrsmBatched: batched, .. } = self.cublas();
        let one: *const c_void =
            if self.dtype == DType::F64 { ptr::from_ref(&1.0_f64).cast() } else { ptr::from_ref(&1.0_f32).cast() };
        let [uplo, op, diag] = [form.is_upper, form.is_transposed, form.has_unit_diagonal].map(c_int::from);
        let (side, n, lda) = (sys::SIDE_LEFT, form.order, form.leading_dimension);
        // SAFETY: the caller's promise, and `one` is a constant.
        self.call_cublas(if is_batched { MAX_BATCH } else { 1 }, &|call| unsafe {
            let [a, b] = [a, b].map(|items| call.at(items));
            if is_batched {
                batched(call.cublas, side, uplo, op, diag, n, columns, one, a, lda, b, n, call.count)
            } else {
                trsm(call.cublas, side, uplo, op, diag, n, columns, one, a, lda, b, n)
            }
        })
    }

    /// Factors the lower triangle.
    pub(crate) unsafe fn potrf(&self, n: c_int, a: Items, info: Items) -> Result<()> {
        let &sys::CusolverRoutines { cusolverDnSpotrf_bufferSize: query, cusolverDnSpotrf: potrf, .. } =
            self.cusolver();
        let uplo = sys::FILL_MODE_LOWER;
        // SAFETY: the caller's promise.
        unsafe {
            self.call_cusolver(1, &|call, length| query(call.cusolver, uplo, n, call.at(a), n, length), &|call| {
                potrf(call.cusolver, uplo, n, call.at(a), n, call.workspace, call.workspace_length, call.at(info))
            })
        }
    }

    /// Factors the lower triangle, and uses the upper one as its workspace.
    pub(crate) unsafe fn potrf_batched(&self, n: c_int, pointers: Items, info: Items) -> Result<()> {
        let potrf = self.cusolver().cusolverDnSpotrfBatched;
        // SAFETY: the caller's promise.
        self.call_cusolver(MAX_BATCH, &|_, _| 0, &|call| unsafe {
            potrf(call.cusolver, sys::FILL_MODE_LOWER, n, call.at(pointers), n, call.at(info), call.count)
        })
    }

    pub(crate) unsafe fn geqrf(&self, [m, n]: [c_int; 2], a: Items, tau: Items, info: Items) -> Result<()> {
        let &sys::CusolverRoutines { cusolverDnSgeqrf_bufferSize: query, cusolverDnSgeqrf: geqrf, .. } =
            self.cusolver();
        // SAFETY: the caller's promise.
        unsafe {
            self.call_cusolver(1, &|call, length| query(call.cusolver, m, n, call.at(a), m, length), &|call| {
                let Call { cusolver, workspace, workspace_length, .. } = call;
                geqrf(cusolver, m, n, call.at(a), m, call.at(tau), workspace, workspace_length, call.at(info))
            })
        }
    }

    /// Both arguments are pointers.
    pub(crate) unsafe fn geqrf_batched(&self, [m, n]: [c_int; 2], a: Items, tau: Items) -> Result<()> {
        let geqrf = self.cublas().cublasSgeqrfBatched;
        self.call_cublas(MAX_BATCH, &|call| {
            // This `info` is on the host, and names an argument that is wrong.
            let mut info = 0;
            // SAFETY: the caller's promise.
            let status = unsafe { geqrf(call.cublas, m, n, call.at(a), m, call.at(tau), &mut info, call.count) };
            if status == 0 { info } else { status }
        })
    }

    /// Overwrites `[m, n]`, which starts with `k` reflectors, with the first `n` columns of their product.
    pub(crate) unsafe fn orgqr(&self, [m, n, k]: [c_int; 3], a: Items, tau: Items, info: Items) -> Result<()> {
        let &sys::CusolverRoutines { cusolverDnSorgqr_bufferSize: query, cusolverDnSorgqr: orgqr, .. } =
            self.cusolver();
        // SAFETY: the caller's promise.
        unsafe {
            let query = |call: Call, length| query(call.cusolver, m, n, k, call.at(a), m, call.at(tau), length);
            self.call_cusolver(1, &query, &|call| {
                let Call { cusolver, workspace, workspace_length, .. } = call;
                orgqr(cusolver, m, n, k, call.at(a), m, call.at(tau), workspace, workspace_length, call.at(info))
            })
        }
    }

    /// Reads the lower triangle of `a`, and overwrites it with the eigenvectors if it is asked for them.
    pub(crate) unsafe fn syevd(&self, n: c_int, vectors: bool, [a, values, info]: [Items; 3]) -> Result<()> {
        let &sys::CusolverRoutines { cusolverDnSsyevd_bufferSize: query, cusolverDnSsyevd: syevd, .. } =
            self.cusolver();
        let (job, uplo) = (vectors.into(), sys::FILL_MODE_LOWER);
        // SAFETY: the caller's promise.
        unsafe {
            let query = |call: Call, length| query(call.cusolver, job, uplo, n, call.at(a), n, call.at(values), length);
            self.call_cusolver(1, &query, &|call| {
                let [a, values, info] = [a, values, info].map(|items| call.at(items));
                syevd(call.cusolver, job, uplo, n, a, n, values, call.workspace, call.workspace_length, info)
            })
        }
    }

    /// As [`syevd`](Self::syevd), by Jacobi's method.
    pub(crate) unsafe fn syevj_batched(&self, n: c_int, vectors: bool, [a, values, info]: [Items; 3]) -> Result<()> {
        let (functions, routines) = (&self.libraries.cusolver.functions, self.cusolver());
        let (query, syevj) = (routines.cusolverDnSsyevjBatched_bufferSize, routines.cusolverDnSsyevjBatched);
        let (create, sort) = (functions.cusolverDnCreateSyevjInfo, functions.cusolverDnXsyevjSetSortEig);
        let (job, uplo) = (vectors.into(), sys::FILL_MODE_LOWER);
        // SAFETY: the caller's promise, and the three functions are of one method.
        unsafe {
            let jacobi = self.jacobi_settings(create, sort, functions.cusolverDnDestroySyevjInfo)?;
            let query = |call: Call, length| {
                query(call.cusolver, job, uplo, n, call.at(a), n, call.at(values), length, jacobi.object, call.count)
            };
            self.call_cusolver(MAX_BATCH, &query, &|call| {
                let Call { cusolver, workspace, workspace_length: length, count, .. } = call;
                let [a, values, info] = [a, values, info].map(|items| call.at(items));
                syevj(cusolver, job, uplo, n, a, n, values, workspace, length, info, jacobi.object, count)
            })
        }
    }

    /// `m` is at least `n`. The items are the matrix, which is destroyed, its singular values, `U`, `Vh` and `info`.
    pub(crate) unsafe fn gesvd(&self, [m, n]: [c_int; 2], job: SvdJob, items: [Items; 5]) -> Result<()> {
        let &sys::CusolverRoutines { cusolverDnSgesvd_bufferSize: query, cusolverDnSgesvd: gesvd, .. } =
            self.cusolver();
        let (job, no_superdiagonal) = (job as c_schar, ptr::null_mut());
        // SAFETY: the caller's promise.
        unsafe {
            self.call_cusolver(1, &|call, length| query(call.cusolver, m, n, length), &|call| {
                let Call { cusolver, workspace, workspace_length: length, .. } = call;
                let [a, values, u, vh, info] = items.map(|items| call.at(items));
                gesvd(cusolver, job, job, m, n, a, m, values, u, m, vh, n, workspace, length, no_superdiagonal, info)
            })
        }
    }

    /// As [`gesvd`](Self::gesvd), by Jacobi's method, for sizes up to 32. It gives `V` in place of `Vh`, and needs room
    /// for all of `U` and `V` even if it is not asked for them.
    pub(crate) unsafe fn gesvdj_batched(&self, [m, n]: [c_int; 2], vectors: bool, items: [Items; 5]) -> Result<()> {
        let (functions, routines) = (&self.libraries.cusolver.functions, self.cusolver());
        let (query, gesvdj) = (routines.cusolverDnSgesvdjBatched_bufferSize, routines.cusolverDnSgesvdjBatched);
        let (create, sort) = (functions.cusolverDnCreateGesvdjInfo, functions.cusolverDnXgesvdjSetSortEig);
        let job = vectors.into();
        // SAFETY: the caller's promise, and the three functions are of one method.
        unsafe {
            let jacobi = self.jacobi_settings(create, sort, functions.cusolverDnDestroyGesvdjInfo)?;
            let query = |call: Call, length| {
                let [a, values, u, v, _] = items.map(|items| call.at(items));
                query(call.cusolver, job, m, n, a, m, values, u, m, v, n, length, jacobi.object, call.count)
            };
            self.call_cusolver(MAX_BATCH, &query, &|call| {
                let Call { cusolver, workspace, workspace_length: length, count, .. } = call;
                let [a, values, u, v, info] = items.map(|items| call.at(items));
                gesvdj(cusolver, job, m, n, a, m, values, u, m, v, n, workspace, length, info, jacobi.object, count)
            })
        }
    }

    /// Settings that sort the values. The others keep their defaults: the dtype's precision, and at most 100 sweeps.
    unsafe fn jacobi_settings(
        &self,
        create: unsafe extern "C" fn(*mut Object) -> Status,
        set_sorting: unsafe extern "C" fn(Object, c_int) -> Status,
        destroy: unsafe extern "C" fn(Object) -> Status,
    ) -> Result<JacobiSettings> {
        let failure = |status| self.gpu.library_failure(&self.libraries.cusolver.library, status);
        let mut object = ptr::null_mut();
        // SAFETY: the first writes one pointer, of the kind that the second takes.
        unsafe {
            check(create(&mut object)).map_err(failure)?;
            let settings = JacobiSettings { object, destroy };
            check(set_sorting(object, 1)).map(|()| settings).map_err(failure)
        }
    }
}

struct JacobiSettings {
    object: Object,
    destroy: unsafe extern "C" fn(Object) -> Status,
}

impl Drop for JacobiSettings {
    fn drop(&mut self) {
        // SAFETY: the function is of this object's kind, and queued work does not use it.
        unsafe { (self.destroy)(self.object) };
    }
}
