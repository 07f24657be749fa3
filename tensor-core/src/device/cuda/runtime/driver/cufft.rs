//! Fourier transforms from cuFFT. The library is optional, and is loaded at the first transform.

use super::{
    Gpu, check_not_forked,
    library::{Library, OLDEST_CUDA, functions},
    library_call::{check, pointer},
    lock,
    plan_cache::{PlanCache, PlanId},
    search::CUFFT,
};
use crate::error::{Error, Result, ensure, error};
use cudarc::driver::sys::CUstream;
use std::{
    ffi::{c_int, c_longlong, c_void},
    ptr,
    sync::{Mutex, OnceLock},
};

/// `cufftHandle`
type PlanHandle = c_int;

const FORWARD: c_int = -1;
const INVERSE: c_int = 1;
const ALLOC_FAILED: c_int = 2;

functions! {
    struct Functions -> c_int {
        fn cufftGetVersion(*mut c_int);
        fn cufftCreate(*mut PlanHandle);
        fn cufftDestroy(PlanHandle);
        fn cufftSetAutoAllocation(PlanHandle, c_int);
        // The rank and the lengths; the layouts of the input and of the output; the type, the batch and the work area.
        fn cufftMakePlanMany64(
            PlanHandle, c_int, *mut c_longlong,
            *mut c_longlong, c_longlong, c_longlong,
            *mut c_longlong, c_longlong, c_longlong,
            FftType, c_longlong, *mut usize,
        );
        fn cufftSetStream(PlanHandle, CUstream);
        fn cufftSetWorkArea(PlanHandle, *mut c_void);
        fn cufftExecC2C(PlanHandle, *mut c_void, *mut c_void, c_int);
        fn cufftExecZ2Z(PlanHandle, *mut c_void, *mut c_void, c_int);
        fn cufftExecR2C(PlanHandle, *mut c_void, *mut c_void);
        fn cufftExecD2Z(PlanHandle, *mut c_void, *mut c_void);
        fn cufftExecC2R(PlanHandle, *mut c_void, *mut c_void);
        fn cufftExecZ2D(PlanHandle, *mut c_void, *mut c_void);
    }
}

/// `cufftType`. `R` is `f32`, `C` its complex form, and `D` and `Z` are those of `f64`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(i32)]
pub(crate) enum FftType {
    C2C = 0x29,
    R2C = 0x2a,
    C2R = 0x2c,
    Z2Z = 0x69,
    D2Z = 0x6a,
    Z2D = 0x6c,
}

/// A `batch` of contiguous signals, one after another. No size is 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FftProblem {
    pub(crate) types: FftType,
    pub(crate) rank: usize,
    /// The first `rank` are those of a signal.
    pub(crate) lengths: [i64; FftProblem::MAX_RANK],
    pub(crate) batch: usize,
}

impl FftProblem {
    pub(crate) const MAX_RANK: usize = 3;
}

struct Cufft {
    functions: Functions,
    library: Library,
}

impl Cufft {
    /// Wraps `library`, if it is compatible with `driver_major`, the major CUDA version of the driver.
    fn new(mut library: Library, driver_major: i32) -> Result<Self> {
        let mut version = 0;
        // SAFETY: the table is kept with its library, and the call writes one number.
        let functions = unsafe {
            let functions = Functions::of(&mut library)?;
            (functions.cufftGetVersion)(&mut version);
            functions
        };
        // CUDA 12 has cuFFT 11.
        let cuda_major = version / 1000 + 1;
        ensure!(
            (OLDEST_CUDA..=driver_major).contains(&cuda_major),
            Device,
            "{library} is for CUDA {cuda_major}, but the driver serves CUDA {driver_major}; install that of CUDA \
             {driver_major}"
        );
        Ok(Self { functions, library })
    }
}

pub(super) struct Plan {
    id: PlanId,
    gpu: &'static Gpu,
    cufft: &'static Cufft,
    /// The stream and the work area are set on it for each call.
    handle: Mutex<PlanHandle>,
    workspace_bytes: usize,
}

pub(super) type CufftPlans = PlanCache<FftProblem, Plan>;

impl Plan {
    fn new(gpu: &'static Gpu, cufft: &'static Cufft, problem: &FftProblem) -> Result<Self> {
        let (_context, functions) = (gpu.bind()?, &cufft.functions);
        let checked = |status| check(status).map_err(|status| gpu.cufft_failure(cufft, status));
        let (mut handle, mut lengths, packed) = (0, problem.lengths, ptr::null_mut());
        // SAFETY: the context is bound, and `lengths` holds `rank` numbers. Without layouts, strides are ignored.
        unsafe {
            checked((functions.cufftCreate)(&mut handle))?;
            let mut plan = Self { id: PlanId::unique(), gpu, cufft, handle: Mutex::new(handle), workspace_bytes: 0 };
            // Otherwise each plan would keep a work area of its own, outside our pool.
            checked((functions.cufftSetAutoAllocation)(handle, 0))?;
            let (rank, lengths, batch) = (problem.rank as c_int, lengths.as_mut_ptr(), problem.batch as c_longlong);
            let (make, bytes) = (functions.cufftMakePlanMany64, &raw mut plan.workspace_bytes);
            checked(make(handle, rank, lengths, packed, 1, 0, packed, 1, 0, problem.types, batch, bytes))?;
            Ok(plan)
        }
    }
}

impl Drop for Plan {
    /// A plan owns tables on the GPU, which queued or pending work may still read.
    fn drop(&mut self) {
        let is_idle = self.gpu.interrupt_capture().and_then(|()| self.gpu.wait_for_stream());
        if let Ok(_context) = is_idle.and_then(|()| self.gpu.bind()) {
            // SAFETY: nothing uses the plan any more.
            unsafe { (self.cufft.functions.cufftDestroy)(*lock(&self.handle)) };
        }
    }
}

impl Gpu {
    /// Enqueues the transform of `problem`, without scaling. Only a complex one looks at `is_inverse`.
    ///
    /// # Safety
    /// The two `addresses` hold the input and the output, are aligned as complex numbers are, and do not overlap. Nothing
    /// else may use the output, nor the input of a transform to real numbers, which cuFFT overwrites.
    pub(crate) unsafe fn fft(&self, problem: &FftProblem, is_inverse: bool, addresses: [u64; 2]) -> Result<()> {
        let (gpu, cufft) = (Self::opened(self.number).expect("a GPU stays open"), self.load_cufft()?);
        let (functions, [input, output]) = (&cufft.functions, addresses.map(pointer));
        let direction = if is_inverse { INVERSE } else { FORWARD };
        let make_plan = || self.retry_if_out_of_memory(|| Plan::new(gpu, cufft, problem)).map(Some);
        let plan = self.cufft.get(problem, make_plan)?.expect("a failure to plan is an error");
        // SAFETY: the caller's promise. The plan is locked, and its context is bound while it runs.
        let outcome = unsafe {
            self.enqueue_with_workspace(
                plan.id,
                &(addresses, direction),
                plan.workspace_bytes,
                &|workspace, stream| {
                    let handle = lock(&plan.handle);
                    check((functions.cufftSetStream)(*handle, stream))?;
                    if plan.workspace_bytes > 0 {
                        check((functions.cufftSetWorkArea)(*handle, pointer(workspace)))?;
                    }
                    check(match problem.types {
                        FftType::C2C => (functions.cufftExecC2C)(*handle, input, output, direction),
                        FftType::Z2Z => (functions.cufftExecZ2Z)(*handle, input, output, direction),
                        FftType::R2C => (functions.cufftExecR2C)(*handle, input, output),
                        FftType::D2Z => (functions.cufftExecD2Z)(*handle, input, output),
                        FftType::C2R => (functions.cufftExecC2R)(*handle, input, output),
                        FftType::Z2D => (functions.cufftExecZ2D)(*handle, input, output),
                    })
                },
            )?
        };
        outcome.map_err(|status| self.cufft_failure(cufft, status))
    }

    fn load_cufft(&self) -> Result<&'static Cufft> {
        static LIBRARY: OnceLock<Result<Cufft>> = OnceLock::new();
        check_not_forked()?;
        let major = self.libraries.driver_major;
        let found = LIBRARY.get_or_init(|| Library::find(&CUFFT, major, |library| Cufft::new(library, major)));
        found.as_ref().map_err(|cause| Error::new(cause.kind(), cause.to_string()))
    }

    #[cold]
    fn cufft_failure(&self, Cufft { library, .. }: &Cufft, status: c_int) -> Error {
        match status {
            ALLOC_FAILED => error!(OutOfMemory, "{library} finds no room on cuda:{}", self.number),
            _ => self.library_failure(library, status),
        }
    }
}
