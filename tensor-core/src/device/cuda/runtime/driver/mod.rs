//! Drives a GPU through NVIDIA's libraries, which are loaded at run time.
//!
//! Each GPU uses its primary context, and runs all kernels on one stream of our own. Work therefore runs in the order
//! it was enqueued, from any thread, and a buffer can be freed while queued kernels still have to read it. Only large
//! uploads take another stream. Every driver call binds the context first, since any thread may make the call.

mod compiler;
mod context;
mod counters;
mod cublas;
mod cudnn;
#[cfg(feature = "fft")]
mod cufft;
mod disk_cache;
mod fork;
mod free_list;
mod graph;
mod launch;
mod library;
mod library_call;
mod memory;
#[cfg(feature = "distributed")]
mod nccl;
mod plan_cache;
mod pool;
mod probe;
mod search;
#[cfg(feature = "python")]
mod sharing;
#[cfg(feature = "linalg")]
mod solver;
mod staging;
mod stream;
mod transfer;

pub(crate) use cublas::{Gemm, GemmEpilogue, Matrices};
pub(crate) use cudnn::{Convolution, Pass};
#[cfg(feature = "fft")]
pub(crate) use cufft::{FftProblem, FftType};
pub(crate) use fork::check_not_forked;
pub(crate) use graph::Capture;
pub(crate) use launch::{Function, LaunchConfig};
pub(crate) use memory::Allocation;
#[cfg(feature = "distributed")]
pub(crate) use nccl::{Communicator, Enqueued, Nccl};
#[cfg(feature = "linalg")]
pub(crate) use solver::{Items, SvdJob, Triangular};
pub(crate) use stream::Event;

use crate::{
    error::{Error, ErrorKind, Result, error},
    lock::lock,
};
use compiler::Target;
use context::ContextGuard;
use counters::Counters;
use cudarc::driver::{
    DriverError, result,
    sys::{self, CUdevice_attribute as Attribute},
};
use probe::Libraries;
use std::sync::{LazyLock, Mutex, OnceLock};
use stream::Stream;

struct Machine {
    libraries: Libraries,
    /// Each is opened on first use.
    gpus: Vec<OnceLock<Gpu>>,
}

/// The libraries and the GPUs, or the reason that no GPU can be used.
static MACHINE: LazyLock<Result<Machine>> = LazyLock::new(|| {
    probe::start().map(|(libraries, count)| Machine { libraries, gpus: (0..count).map(|_| OnceLock::new()).collect() })
});

impl Machine {
    fn get() -> Result<&'static Self> {
        let started = LazyLock::get(&MACHINE);
        // If the parent process could not use a GPU either, its error is more useful than one about the fork.
        if !matches!(started, Some(Err(_))) {
            check_not_forked()?;
        }
        if started.is_none() {
            fork::watch();
        }
        MACHINE.as_ref().map_err(|cause| Error::new(cause.kind(), cause.to_string()))
    }

    /// The compile target of GPU `number`. If that GPU is not supported, the error says why, and lists those that are.
    fn target(&self, number: usize) -> Result<Target> {
        self.libraries.target(number).map_err(|cause| {
            let usable = (0..self.gpus.len()).filter(|&other| self.libraries.target(other).is_ok());
            let usable = Vec::from_iter(usable.map(|other| format!("cuda:{other}")));
            Error::new(cause.kind(), format!("{cause}; {} can be used", usable.join(" and ")))
        })
    }
}

pub(crate) struct Gpu {
    number: usize,
    device: sys::CUdevice,
    context: sys::CUcontext,
    capability: usize,
    multiprocessors: usize,
    max_shared_memory: usize,
    libraries: &'static Libraries,
    target: Target,
    /// The main stream, which runs every kernel.
    stream: Stream,
    pool: pool::Pool,
    usage: memory::Usage,
    semaphores: u64,
    uploads: transfer::Uploads,
    recorder: graph::Recorder,
    cublas: cublas::CublasState,
    cudnn: cudnn::CudnnState,
    #[cfg(feature = "fft")]
    cufft: cufft::CufftPlans,
    #[cfg(feature = "linalg")]
    solver: solver::SolverState,
    counters: Counters,
}

// SAFETY: the driver's handles may be used from any thread. The staging rings are behind mutexes.
unsafe impl Send for Gpu {}
// SAFETY: as for `Send`.
unsafe impl Sync for Gpu {}

impl Gpu {
    pub(crate) fn count() -> usize {
        Machine::get().map_or(0, |machine| machine.gpus.len())
    }

    pub(crate) fn get(number: usize) -> Result<&'static Self> {
        let unavailable = |cause: Error| Error::new(cause.kind(), format!("cuda:{number} is not available: {cause}"));
        Machine::get().and_then(|machine| Self::get_from(machine, number)).map_err(unavailable)
    }

    /// The GPU of this `number`, if it has been opened.
    pub(crate) fn opened(number: usize) -> Option<&'static Self> {
        LazyLock::get(&MACHINE)?.as_ref().ok()?.gpus.get(number)?.get()
    }

    fn get_from(machine: &'static Machine, number: usize) -> Result<&'static Self> {
        static OPENING: Mutex<()> = Mutex::new(());
        let slot = machine.gpus.get(number).ok_or_else(|| match machine.gpus.len() {
            1 => error!(Device, "the only GPU is cuda:0"),
            count => error!(Device, "the {count} GPUs are cuda:0 to cuda:{}", count - 1),
        })?;
        if slot.get().is_none() {
            let _alone = lock(&OPENING);
            if slot.get().is_none() {
                // A failure is not kept, since a GPU that is full or busy now may be free later.
                _ = slot.set(Self::open(machine, number)?);
            }
        }
        Ok(slot.get().expect("just opened"))
    }

    fn open(machine: &'static Machine, number: usize) -> Result<Self> {
        let (libraries, target) = (&machine.libraries, machine.target(number)?);
        let device = result::device::get(number as i32).map_err(failure)?;
        let attribute = |name| probe::attribute(device, name).map(|value| value as usize);
        let capability = probe::capability(number)? as usize;
        let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let max_shared_memory = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let has_pool = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        // SAFETY: `device` came from the driver.
        let context = unsafe { result::primary_ctx::retain(device) }.map_err(failure)?;
        let _guard = ContextGuard::of(context)?;
        let open = || {
            let semaphore_bytes = Self::SEMAPHORES * size_of::<u32>();
            // SAFETY: the memory is new. It is allocated first, so that no stream or pool is leaked if the GPU is full.
            let (semaphores, stream) = unsafe {
                let (semaphores, stream) = (result::malloc_sync(semaphore_bytes)?, Stream::ordered_with_default()?);
                result::memset_d8_async(semaphores, 0, semaphore_bytes, stream.0)?;
                (semaphores, stream)
            };
            Ok(Self {
                number,
                device,
                context,
                capability,
                multiprocessors,
                max_shared_memory,
                libraries,
                target,
                stream,
                pool: pool::Pool::open(device, has_pool)?,
                usage: memory::Usage::default(),
                semaphores,
                uploads: transfer::Uploads::new(stream)?,
                recorder: graph::Recorder::new()?,
                cublas: Default::default(),
                cudnn: Default::default(),
                #[cfg(feature = "fft")]
                cufft: Default::default(),
                #[cfg(feature = "linalg")]
                solver: Default::default(),
                counters: Counters::default(),
            })
        };
        open().map_err(failure)
    }

    /// Releases the cached memory of every GPU that has been opened.
    pub(crate) fn trim_pools() {
        // A GPU that fails here fails in the next op too, which can report it.
        Self::all_opened().for_each(|gpu| _ = gpu.trim_pool());
    }

    /// The GPUs that this process has opened. Asking does not load the driver.
    pub(crate) fn all_opened() -> impl Iterator<Item = &'static Self> {
        let machine = LazyLock::get(&MACHINE).filter(|_| check_not_forked().is_ok());
        machine.into_iter().flatten().flat_map(|machine| &machine.gpus).filter_map(OnceLock::get)
    }

    pub(crate) fn number(&self) -> usize {
        self.number
    }

    /// The compute capability, such as 90.
    pub(crate) fn capability(&self) -> usize {
        self.capability
    }

    pub(crate) fn multiprocessors(&self) -> usize {
        self.multiprocessors
    }

    /// The most bytes of shared memory that a block can have, static and dynamic together.
    pub(crate) fn max_shared_memory(&self) -> usize {
        self.max_shared_memory
    }

    pub(crate) fn name(&self) -> Result<String> {
        result::device::get_name(self.device).map_err(failure)
    }

    /// Waits for all work so far.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.leave_capture("waits for the GPU").and_then(|()| self.wait_for_stream())
    }

    /// Waits for the work that the driver has been given, which leaves out that of a graph being recorded.
    fn wait_for_stream(&self) -> Result<()> {
        self.counters.synchronizations.count();
        self.call(|| self.stream.synchronize())
    }

    /// Binds this GPU's context until the guard is dropped.
    fn bind(&self) -> Result<ContextGuard> {
        ContextGuard::of(self.context)
    }

    /// Calls the driver with this GPU's context bound.
    fn call<T>(&self, call: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        let _guard = self.bind()?;
        call().map_err(failure)
    }
}

#[cold]
fn failure(error: DriverError) -> Error {
    let kind =
        if error.0 == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Device };
    let text = error.error_string().map_or("an unknown error".into(), |text| text.to_string_lossy());
    Error::new(kind, format!("NVIDIA's driver reports: {text} ({:?})", error.0))
}
