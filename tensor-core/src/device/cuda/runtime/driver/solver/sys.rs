//! The parts of `cusolverDn.h` and `cublas_api.h` that we use. Their sizes are `int`s, and so are pivots and `info`.

use crate::device::cuda::runtime::driver::library::functions;
use cudarc::driver::sys::CUstream;
use std::ffi::{c_int, c_schar, c_void};

pub(super) type Status = c_int;
/// A handle, or the settings of a Jacobi method.
pub(super) type Object = *mut c_void;
/// An address on the GPU.
pub(super) type Address = *mut c_void;

/// cuSOLVER's. cuBLAS has another.
pub(super) const INVALID_VALUE: Status = 3;

pub(super) const DETERMINISTIC_RESULTS: c_int = 1;
pub(super) const FILL_MODE_LOWER: c_int = 0;
pub(super) const SIDE_LEFT: c_int = 0;

/// `cusolverDnSetDeterministicMode`, which not every cuSOLVER of CUDA 12 has.
pub(super) type SetDeterministicMode = unsafe extern "C" fn(Object, c_int) -> Status;

functions! {
    pub(super) struct CusolverFunctions -> Status {
        fn cusolverGetProperty(c_int, *mut c_int);
        fn cusolverDnCreate(*mut Object);
        fn cusolverDnSetStream(Object, CUstream);
        fn cusolverDnCreateSyevjInfo(*mut Object);
        fn cusolverDnXsyevjSetSortEig(Object, c_int);
        fn cusolverDnDestroySyevjInfo(Object);
        fn cusolverDnCreateGesvdjInfo(*mut Object);
        fn cusolverDnXgesvdjSetSortEig(Object, c_int);
        fn cusolverDnDestroyGesvdjInfo(Object);
    }
}

functions! {
    pub(super) struct CublasFunctions -> Status {
        fn cublasGetProperty(c_int, *mut c_int);
        fn cublasCreate_v2(*mut Object);
        fn cublasSetStream_v2(Object, CUstream);
    }
}

// The two tables below name the routines for `f32`. Those for `f64` have a `D` in place of the `S`, and differ only in
// what their pointers point to.

functions! {
    pub(super) struct CusolverRoutines -> Status {
        fn cusolverDnSgetrf_bufferSize(Object, c_int, c_int, Address, c_int, *mut c_int);
        fn cusolverDnSgetrf(Object, c_int, c_int, Address, c_int, Address, Address, Address);
        fn cusolverDnSpotrf_bufferSize(Object, c_int, c_int, Address, c_int, *mut c_int);
        fn cusolverDnSpotrf(Object, c_int, c_int, Address, c_int, Address, c_int, Address);
        fn cusolverDnSpotrfBatched(Object, c_int, c_int, Address, c_int, Address, c_int);
        fn cusolverDnSgeqrf_bufferSize(Object, c_int, c_int, Address, c_int, *mut c_int);
        fn cusolverDnSgeqrf(Object, c_int, c_int, Address, c_int, Address, Address, c_int, Address);
        fn cusolverDnSorgqr_bufferSize(Object, c_int, c_int, c_int, Address, c_int, Address, *mut c_int);
        fn cusolverDnSorgqr(Object, c_int, c_int, c_int, Address, c_int, Address, Address, c_int, Address);
        fn cusolverDnSsyevd_bufferSize(Object, c_int, c_int, c_int, Address, c_int, Address, *mut c_int);
        fn cusolverDnSsyevd(Object, c_int, c_int, c_int, Address, c_int, Address, Address, c_int, Address);
        fn cusolverDnSsyevjBatched_bufferSize(
            Object, c_int, c_int, c_int, Address, c_int, Address, *mut c_int, Object, c_int,
        );
        fn cusolverDnSsyevjBatched(
            Object, c_int, c_int, c_int, Address, c_int, Address, Address, c_int, Address, Object, c_int,
        );
        fn cusolverDnSgesvd_bufferSize(Object, c_int, c_int, *mut c_int);
        fn cusolverDnSgesvd(
            Object, c_schar, c_schar, c_int, c_int, Address, c_int, Address, Address, c_int, Address, c_int,
            Address, c_int, Address, Address,
        );
        fn cusolverDnSgesvdjBatched_bufferSize(
            Object, c_int, c_int, c_int, Address, c_int, Address, Address, c_int, Address, c_int,
            *mut c_int, Object, c_int,
        );
        fn cusolverDnSgesvdjBatched(
            Object, c_int, c_int, c_int, Address, c_int, Address, Address, c_int, Address, c_int,
            Address, c_int, Address, Object, c_int,
        );
    }
}

functions! {
    pub(super) struct CublasRoutines -> Status {
        fn cublasStrsm_v2(
            Object, c_int, c_int, c_int, c_int, c_int, c_int, *const c_void, Address, c_int, Address, c_int,
        );
        fn cublasStrsmBatched(
            Object, c_int, c_int, c_int, c_int, c_int, c_int, *const c_void, Address, c_int, Address, c_int, c_int,
        );
        fn cublasSgetrfBatched(Object, c_int, Address, c_int, Address, Address, c_int);
        fn cublasSgeqrfBatched(Object, c_int, c_int, Address, c_int, Address, *mut c_int, c_int);
    }
}
