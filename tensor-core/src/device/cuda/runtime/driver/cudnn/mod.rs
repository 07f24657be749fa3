//! Convolutions from cuDNN's graph API. The library is optional, and is loaded at the first convolution.

mod descriptor;
mod plan;
mod sys;

use super::{
    Gpu, check_not_forked,
    library::{Library, OLDEST_CUDA},
    library_call::{Handle, check},
    lock,
    plan_cache::PlanCache,
    search::CUDNN,
};
use crate::{
    device::cuda::runtime::CUDNN_ENABLED,
    dtype::DType,
    error::{Error, ErrorKind, Result, ensure},
};
use plan::Plan;
use std::{
    ptr,
    sync::{Mutex, OnceLock, atomic::Ordering},
};

/// Which of a convolution's three tensors to compute from the other two.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Pass {
    InputGradient,
    WeightGradient,
    Forward,
}

/// One pass of a convolution of floats. Halves accumulate in `f32`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Convolution {
    pub(crate) pass: Pass,
    pub(crate) dtype: DType,
    /// 2 or 3. The fields below describe three, and cuDNN is told of only the last so many.
    pub(crate) spatial_axes: usize,
    /// Those of the input, the weight and the output. The first two give the number of groups. None is 0.
    pub(crate) sizes: [[i64; 5]; 3],
    /// All three tensors are dense, and are either channels-last or contiguous.
    pub(crate) is_channels_last: bool,
    pub(crate) padding_before: [i64; 3],
    pub(crate) padding_after: [i64; 3],
    pub(crate) stride: [i64; 3],
    pub(crate) dilation: [i64; 3],
    /// Whether the sums are added to what the result holds, before they are rounded.
    pub(crate) accumulates: bool,
    pub(crate) uses_tf32: bool,
}

impl Convolution {
    /// Each tensor starts on a multiple of this many bytes.
    pub(crate) const ALIGNMENT: usize = 16;
}

struct Cudnn {
    functions: sys::Functions,
    library: Library,
    version: usize,
}

impl Cudnn {
    /// Wraps `library`, if it is compatible with `driver_major`, the major CUDA version of the driver.
    fn new(mut library: Library, driver_major: i32) -> Result<Self> {
        // SAFETY: the first table is used at once, and its functions take nothing. The second is kept with its library.
        unsafe {
            let versions = sys::Versions::of(&mut library)?;
            let (version, cuda_major) =
                ((versions.cudnnGetVersion)(), (versions.cudnnGetCudartVersion)() as i32 / 1000);
            ensure!(version / 10_000 == 9, Device, "{library} has the version number {version}; install cuDNN 9");
            ensure!(
                (OLDEST_CUDA..=driver_major).contains(&cuda_major),
                Device,
                "{library} is for CUDA {cuda_major}, but the driver serves CUDA {driver_major}; install that of CUDA \
                 {driver_major}"
            );
            Ok(Self { functions: sys::Functions::of(&mut library)?, library, version })
        }
    }
}

/// What one GPU keeps for its convolutions.
#[derive(Default)]
pub(super) struct CudnnState {
    /// The library and a handle that one thread at a time may use, or the reason that there is none.
    opened: OnceLock<Result<(&'static Cudnn, Mutex<Handle>)>>,
    plans: PlanCache<Convolution, Plan>,
}

impl Gpu {
    /// The version of cuDNN that serves this GPU, or the reason that none does.
    pub(crate) fn cudnn_version(&self) -> Result<usize> {
        ensure!(CUDNN_ENABLED.load(Ordering::Relaxed), Device, "`set_cudnn_enabled` has turned cuDNN off");
        let opened = self.open_cudnn()?.as_ref();
        opened.map(|(cudnn, _)| cudnn.version).map_err(|cause| Error::new(cause.kind(), cause.to_string()))
    }

    /// Whether cuDNN is enabled and installed, and has an engine for `convolution`.
    pub(crate) fn can_convolve(&self, convolution: &Convolution) -> Result<bool> {
        Ok(CUDNN_ENABLED.load(Ordering::Relaxed) && self.with_plan(convolution, &|_, _, _| Ok(true))?)
    }

    /// Enqueues `convolution` on the input, the weight and the output at these `addresses`. Returns false if cuDNN
    /// cannot, and the result is then not written.
    ///
    /// # Safety
    /// The tensors must be as `convolution` describes them, and nothing else may use the one that its pass computes.
    pub(crate) unsafe fn convolve(&self, convolution: &Convolution, addresses: [u64; 3]) -> Result<bool> {
        self.with_plan(convolution, &|Cudnn { functions, library, .. }, handle, plan| {
            // SAFETY: the caller's promise. The handle is locked, and its context is bound while the plan runs.
            let outcome = unsafe {
                self.enqueue_with_workspace(plan.id, &addresses, plan.workspace_bytes, &|workspace, stream| {
                    let handle = lock(handle);
                    check((functions.cudnnSetStream)(handle.0, stream))?;
                    plan.run(functions, handle.0, addresses, workspace)
                })?
            };
            if outcome.is_err_and(|status| sys::NOT_SUPPORTED.contains(&status)) {
                self.cudnn.plans.reject(convolution);
                return Ok(false);
            }
            outcome.map(|()| true).map_err(|status| self.library_failure(library, status))
        })
    }

    /// Calls `call` with the plan for `convolution`, or returns false if there is none.
    fn with_plan(&self, convolution: &Convolution, call: &WithPlan<'_>) -> Result<bool> {
        let &Ok((cudnn, ref handle)) = self.open_cudnn()? else { return Ok(false) };
        let make_plan = || {
            let _context = self.bind()?;
            // SAFETY: the context is bound, and the handle is locked.
            let plan = unsafe { Plan::new(&cudnn.functions, lock(handle).0, convolution) };
            plan.or_else(|status| self.fail_only_for_memory(cudnn, status).map(|_| None))
        };
        self.retry_if_out_of_memory(|| {
            self.cudnn.plans.get(convolution, make_plan)?.map_or(Ok(false), |plan| call(cudnn, handle, &plan))
        })
    }

    /// The outer error is a lack of memory, which may pass, and so is not remembered.
    fn open_cudnn(&self) -> Result<&Result<(&'static Cudnn, Mutex<Handle>)>> {
        static LIBRARY: OnceLock<Result<Cudnn>> = OnceLock::new();
        check_not_forked()?;
        if let Some(opened) = self.cudnn.opened.get() {
            return Ok(opened);
        }
        let major = self.libraries.driver_major;
        let opened = match LIBRARY.get_or_init(|| Library::find(&CUDNN, major, |library| Cudnn::new(library, major))) {
            Err(cause) => Err(Error::new(cause.kind(), cause.to_string())),
            Ok(cudnn) => self.retry_if_out_of_memory(|| {
                let (_context, mut handle) = (self.bind()?, ptr::null_mut());
                // SAFETY: it writes one handle, for the bound context.
                match check(unsafe { (cudnn.functions.cudnnCreate)(&mut handle) }) {
                    Ok(()) => Ok(Ok((cudnn, Mutex::new(Handle(handle))))),
                    Err(status) => self.fail_only_for_memory(cudnn, status).map(Err),
                }
            })?,
        };
        Ok(self.cudnn.opened.get_or_init(|| opened))
    }

    /// Fails if `status` may mean that memory ran out: going on without cuDNN would then let the state of memory change
    /// a result's last bits. Otherwise it returns the reason for going on without.
    fn fail_only_for_memory(&self, cudnn: &Cudnn, status: sys::Status) -> Result<Error> {
        if sys::NOT_SUPPORTED.contains(&status) {
            return Ok(Error::new(
                ErrorKind::Device,
                format!("{} does not support cuda:{}", cudnn.library, self.number),
            ));
        }
        let failure = self.library_failure(&cudnn.library, status);
        if failure.kind() == ErrorKind::OutOfMemory { Err(failure) } else { Ok(failure) }
    }
}

type WithPlan<'a> = dyn Fn(&'static Cudnn, &Mutex<Handle>, &Plan) -> Result<bool> + 'a;
