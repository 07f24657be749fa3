//! The part of `cublasLt.h` that we use. Enums are plain integers, since a newer library may return new values.

use crate::device::cuda::runtime::driver::library::functions;
use cudarc::driver::sys::CUstream;
use std::ffi::{c_int, c_void};

pub(super) type Status = c_int;
/// A handle or a descriptor.
pub(super) type Object = *mut c_void;
pub(super) type SetAttribute = unsafe extern "C" fn(Object, c_int, *const c_void, usize) -> Status;
pub(super) type Destroy = unsafe extern "C" fn(Object) -> Status;

pub(super) const INVALID_VALUE: Status = 7;
pub(super) const NOT_SUPPORTED: Status = 15;

pub(super) const R_32F: c_int = 0;
pub(super) const R_64F: c_int = 1;
pub(super) const R_16F: c_int = 2;
pub(super) const R_16BF: c_int = 14;

pub(super) const COMPUTE_32F: c_int = 68;
pub(super) const COMPUTE_64F: c_int = 70;
pub(super) const COMPUTE_32F_FAST_TF32: c_int = 77;

pub(super) const DESC_TRANSA: c_int = 3;
pub(super) const DESC_TRANSB: c_int = 4;
pub(super) const DESC_EPILOGUE: c_int = 7;
pub(super) const DESC_BIAS_POINTER: c_int = 8;
pub(super) const DESC_EPILOGUE_AUX_POINTER: c_int = 11;
pub(super) const DESC_EPILOGUE_AUX_LD: c_int = 12;

pub(super) const EPILOGUE_DEFAULT: u32 = 1;
pub(super) const EPILOGUE_BIAS: u32 = 4;
pub(super) const EPILOGUE_GELU: u32 = 32;
pub(super) const EPILOGUE_GELU_AUX: u32 = EPILOGUE_GELU | 128;
pub(super) const EPILOGUE_BGRADA: u32 = 256;
pub(super) const EPILOGUE_BGRADB: u32 = 512;

pub(super) const LAYOUT_BATCH_COUNT: c_int = 5;
pub(super) const LAYOUT_STRIDED_BATCH_OFFSET: c_int = 6;

pub(super) const PREF_MAX_WORKSPACE_BYTES: c_int = 1;
pub(super) const PREF_REDUCTION_SCHEME_MASK: c_int = 3;
/// For A, B, C and D.
pub(super) const PREF_MIN_ALIGNMENT_BYTES: [c_int; 4] = [5, 6, 7, 8];
pub(super) const REDUCTION_SCHEME_COMPUTE_TYPE: u32 = 2;

pub(super) type Algorithm = [u64; 8];

#[derive(Default)]
#[repr(C)]
pub(super) struct HeuristicResult {
    pub(super) algorithm: Algorithm,
    pub(super) workspace_bytes: usize,
    state: Status,
    waves: f32,
    reserved: [c_int; 4],
}

functions! {
    pub(super) struct Functions -> Status {
        fn cublasLtGetProperty(c_int, *mut c_int);
        fn cublasLtCreate(*mut Object);
        fn cublasLtMatmulDescCreate(*mut Object, c_int, c_int);
        fn cublasLtMatmulDescSetAttribute(Object, c_int, *const c_void, usize);
        fn cublasLtMatmulDescDestroy(Object);
        fn cublasLtMatrixLayoutCreate(*mut Object, c_int, u64, u64, i64);
        fn cublasLtMatrixLayoutSetAttribute(Object, c_int, *const c_void, usize);
        fn cublasLtMatrixLayoutDestroy(Object);
        fn cublasLtMatmulPreferenceCreate(*mut Object);
        fn cublasLtMatmulPreferenceSetAttribute(Object, c_int, *const c_void, usize);
        fn cublasLtMatmulPreferenceDestroy(Object);
        fn cublasLtMatmulAlgoGetHeuristic(
            Object, Object, Object, Object, Object, Object, Object, c_int, *mut HeuristicResult, *mut c_int,
        );
        fn cublasLtMatmul(
            Object, Object, *const c_void, *const c_void, Object, *const c_void, Object,
            *const c_void, *const c_void, Object, *mut c_void, Object,
            *const Algorithm, *mut c_void, usize, CUstream,
        );
    }
}
