//! Matrix products from cuBLAS.

use super::{
    Binding, Gpu,
    library::{Library, functions},
};
use crate::{
    device::cuda::runtime::ALLOW_TF32,
    dtype::DType,
    error::{Result, bail, ensure},
};
use cudarc::cublas::sys::{
    self, cublasComputeType_t as Compute, cublasHandle_t as Handle, cublasOperation_t as Operation,
    cublasStatus_t as Status, cudaDataType, libraryPropertyType as Property,
};
use std::{
    ffi::{c_int, c_void},
    ptr,
    sync::{PoisonError, atomic::Ordering},
};

functions! {
    struct Functions -> Status {
        fn cublasGetProperty(Property, *mut c_int);
        fn cublasCreate_v2(*mut Handle);
        fn cublasSetMathMode(Handle, sys::cublasMath_t);
        fn cublasGemmStridedBatchedEx(
            Handle, Operation, Operation, c_int, c_int, c_int, *const c_void,
            *const c_void, cudaDataType, c_int, i64,
            *const c_void, cudaDataType, c_int, i64, *const c_void,
            *mut c_void, cudaDataType, c_int, i64,
            c_int, Compute, sys::cublasGemmAlgo_t,
        );
    }
}

pub(super) struct Cublas {
    functions: Functions,
    library: Library,
    major: i32,
}

impl Cublas {
    /// Takes `library` if it suits a driver that serves the major version `served` of CUDA.
    pub(super) fn new(mut library: Library, served: i32) -> Result<Self> {
        // SAFETY: the table is kept with its library.
        let functions = unsafe { Functions::of(&mut library) }?;
        let version = [Property::MAJOR_VERSION, Property::MINOR_VERSION].map(|property| {
            let mut value = 0;
            // SAFETY: it writes one integer, and needs no handle.
            unsafe { (functions.cublasGetProperty)(property, &mut value) };
            value
        });
        library.check_version(version, served)?;
        Ok(Self { functions, library, major: version[0] })
    }

    /// Checks that it has kernels for a GPU of this compute `capability`. CUDA 13 dropped those before Turing.
    pub(super) fn check_serves(&self, capability: i32) -> Result<()> {
        let Self { library, major, .. } = self;
        ensure!(
            *major < 13 || capability >= 75,
            Device,
            "{library} is of CUDA {major}, and does not run on sm_{capability}, which needs the libraries of CUDA 12"
        );
        Ok(())
    }
}

/// A batch of float matrices.
#[derive(Clone, Copy)]
pub(crate) struct Matrices {
    pub(crate) address: u64,
    pub(crate) dtype: DType,
    /// Whether columns are contiguous, and not rows.
    pub(crate) is_transposed: bool,
    /// The elements from one contiguous row or column to the next. It is at least their length.
    pub(crate) pitch: i32,
    /// The elements from one matrix to the next.
    pub(crate) stride: usize,
}

impl Matrices {
    fn start_of(self, matrix: usize) -> *mut c_void {
        ptr::without_provenance_mut(self.address as usize + matrix * self.stride * self.dtype.itemsize())
    }

    fn operation(self) -> Operation {
        if self.is_transposed { Operation::CUBLAS_OP_T } else { Operation::CUBLAS_OP_N }
    }

    fn data_type(self) -> cudaDataType {
        match self.dtype {
            DType::F32 => cudaDataType::CUDA_R_32F,
            DType::F64 => cudaDataType::CUDA_R_64F,
            DType::F16 => cudaDataType::CUDA_R_16F,
            DType::BF16 => cudaDataType::CUDA_R_16BF,
            other => unreachable!("cuBLAS is not given {other}"),
        }
    }
}

impl Gpu {
    /// Queues `batch` products of `[m, k]` by `[k, n]`. Halves are added up in `f32`, which `out` may then hold.
    ///
    /// # Safety
    /// No size is 0, the matrices lie inside their buffers, and `out` is not transposed and has no other user.
    pub(crate) unsafe fn multiply(
        &self,
        [left, right, out]: [Matrices; 3],
        batch: usize,
        [m, k, n]: [i32; 3],
    ) -> Result<()> {
        /// Some of cuBLAS's kernels put the batch in a dimension of the grid that has this limit.
        const MAX_AT_ONCE: usize = 65_535;
        let (singles, doubles) = ([1.0_f32, 0.0], [1.0_f64, 0.0]);
        let (compute, [one, zero]) = match left.dtype {
            DType::F64 => (Compute::CUBLAS_COMPUTE_64F, doubles.each_ref().map(|x| ptr::from_ref(x).cast())),
            dtype => {
                let is_rounded = dtype == DType::F32 && ALLOW_TF32.load(Ordering::Relaxed);
                let compute =
                    if is_rounded { Compute::CUBLAS_COMPUTE_32F_FAST_TF32 } else { Compute::CUBLAS_COMPUTE_32F };
                (compute, singles.each_ref().map(|x| ptr::from_ref(x).cast()))
            }
        };
        let mut slot = self.blas.lock().unwrap_or_else(PoisonError::into_inner);
        let _bound = Binding::of(self.context)?;
        let handle = match *slot {
            Some(handle) => handle,
            None => *slot.insert(self.making_room(|| self.create_handle())?),
        };
        for first in (0..batch).step_by(MAX_AT_ONCE) {
            self.counters.launches.count();
            // cuBLAS reads columns where we write rows, so it is asked for the transpose: right' by left'.
            // SAFETY: the caller's promise. The handle is locked, and its context is bound.
            #[rustfmt::skip]
            let multiply = || unsafe {
                (self.libraries.cublas.functions.cublasGemmStridedBatchedEx)(
                    handle, right.operation(), left.operation(), n, m, k, one,
                    right.start_of(first), right.data_type(), right.pitch, right.stride as i64,
                    left.start_of(first), left.data_type(), left.pitch, left.stride as i64, zero,
                    out.start_of(first), out.data_type(), out.pitch, out.stride as i64,
                    MAX_AT_ONCE.min(batch - first) as i32, compute, sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
                )
            };
            self.making_room(|| self.check_blas(multiply()))?;
        }
        Ok(())
    }

    /// The context must be bound.
    fn create_handle(&self) -> Result<Handle> {
        let (cublas, mut handle) = (&self.libraries.cublas.functions, ptr::null_mut());
        // Or partial sums of halves could be rounded to halves.
        let mode = sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: cuBLAS writes one handle, which is then new.
        unsafe {
            self.check_blas((cublas.cublasCreate_v2)(&mut handle))?;
            self.check_blas((cublas.cublasSetMathMode)(handle, mode)).map(|()| handle)
        }
    }

    fn check_blas(&self, status: Status) -> Result<()> {
        /// More than cuBLAS takes for its kernels and its workspace.
        const AMPLE_BYTES: usize = 1 << 30;
        if status == Status::CUBLAS_STATUS_SUCCESS {
            return Ok(());
        }
        let (library, free) = (&self.libraries.cublas.library, self.memory_stats()?.free);
        // It also says that it is not initialised when it had no room to start in.
        let is_full = status == Status::CUBLAS_STATUS_ALLOC_FAILED
            || (status == Status::CUBLAS_STATUS_NOT_INITIALIZED && free < AMPLE_BYTES);
        ensure!(!is_full, OutOfMemory, "{library} finds no room on cuda:{}, where {free} bytes are free", self.number);
        bail!(Device, "{library} reports {status:?}")
    }
}
