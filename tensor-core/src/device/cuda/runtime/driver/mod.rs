//! Drives a GPU through NVIDIA's libraries, which are loaded at run time.
//!
//! Each GPU uses one context and one stream, the default stream, for the life of the process. Work therefore runs in
//! the order it was enqueued, from any thread, and a buffer can be freed while queued kernels still have to read it.
//! Every driver call binds the context first, since any thread may make the call.

mod blas;
mod compiler;
mod disk_cache;
mod fork;
mod library;
mod memory;
mod probe;
mod search;
mod staging;

pub(crate) use blas::Matrices;
pub(crate) use fork::check_not_forked;
pub(crate) use memory::Allocation;

use super::Activity;
use crate::error::{Error, ErrorKind, Result, error};
use compiler::Target;
use cudarc::driver::{
    DriverError, result,
    sys::{self, CUdevice_attribute as Attribute},
};
use probe::Libraries;
use std::{
    ffi::c_void,
    ptr,
    sync::{
        LazyLock, Mutex, OnceLock, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

const STREAM: sys::CUstream = ptr::null_mut();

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
    multiprocessors: usize,
    libraries: &'static Libraries,
    target: Target,
    pool: memory::Pool,
    staging: Mutex<Option<staging::Ring>>,
    blas: Mutex<Option<cudarc::cublas::sys::cublasHandle_t>>,
    counters: Counters,
}

// SAFETY: the driver's handles may be used from any thread. The cuBLAS handle and the staging ring are behind mutexes.
unsafe impl Send for Gpu {}
// SAFETY: as for `Send`.
unsafe impl Sync for Gpu {}

/// A loaded kernel. It is never unloaded.
#[derive(Clone, Copy)]
pub(crate) struct Function(sys::CUfunction);

// SAFETY: any thread may launch a function.
unsafe impl Send for Function {}
// SAFETY: as for `Send`.
unsafe impl Sync for Function {}

#[derive(Default)]
struct Counters {
    launches: Counter,
    allocations: Counter,
    synchronizations: Counter,
    uploads: Counter,
    downloads: Counter,
    compilations: Counter,
}

#[derive(Default)]
struct Counter(AtomicU64);

impl Counter {
    fn count(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    fn total(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

impl Gpu {
    /// The number of threads in every block.
    pub(crate) const BLOCK: usize = 256;
    /// The largest size of kernel parameters that every driver and GPU accept.
    pub(crate) const MAX_PARAMETER_BYTES: usize = 4096;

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
            let _alone = OPENING.lock().unwrap_or_else(PoisonError::into_inner);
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
        let multiprocessors = probe::attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;
        let has_pool = probe::attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        // SAFETY: `device` came from the driver, and its context is bound before the pool is opened.
        let (context, pool) = unsafe {
            let context = result::primary_ctx::retain(device).map_err(failure)?;
            let _guard = ContextGuard::of(context)?;
            (context, memory::Pool::open(device, has_pool).map_err(failure)?)
        };
        let (staging, blas, counters) = Default::default();
        Ok(Self { number, device, context, multiprocessors, libraries, target, pool, staging, blas, counters })
    }

    /// Releases the cached memory of every GPU that has been opened.
    pub(crate) fn trim_pools() {
        if let (Ok(()), Some(Ok(machine))) = (check_not_forked(), LazyLock::get(&MACHINE)) {
            // A GPU that fails here fails in the next op too, which can report it.
            machine.gpus.iter().filter_map(OnceLock::get).for_each(|gpu| _ = gpu.trim_pool());
        }
    }

    pub(crate) fn number(&self) -> usize {
        self.number
    }

    pub(crate) fn name(&self) -> Result<String> {
        result::device::get_name(self.device).map_err(failure)
    }

    pub(crate) fn activity(&self) -> Activity {
        let counters = &self.counters;
        Activity {
            launches: counters.launches.total(),
            allocations: counters.allocations.total(),
            synchronizations: counters.synchronizations.total(),
            uploads: counters.uploads.total(),
            downloads: counters.downloads.total(),
            compilations: counters.compilations.total(),
        }
    }

    /// Waits for all work so far.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.counters.synchronizations.count();
        // SAFETY: the default stream always exists.
        self.call(|| unsafe { result::stream::synchronize(STREAM) })
    }

    /// Loads the kernel named `run` in `source`, compiling it unless it is in the disk cache.
    pub(crate) fn load(&self, source: &str) -> Result<Function> {
        let nvrtc = &self.libraries.nvrtc;
        let cached = disk_cache::CacheFile::of((source, self.target.options(), nvrtc.version));
        if let Some(function) = cached.read().and_then(|image| self.load_image(&image).ok()) {
            return Ok(function);
        }
        self.counters.compilations.count();
        let image = nvrtc.compile(source, self.target)?;
        cached.write(&image);
        let blame = |cause: Error| Error::new(cause.kind(), format!("{cause}, on a kernel from {}", nvrtc.library));
        self.load_image(&image).map_err(blame)
    }

    fn load_image(&self, image: &[u8]) -> Result<Function> {
        // SAFETY: the image is as NVRTC made it.
        let load = || unsafe {
            result::module::get_function(result::module::load_data(image.as_ptr().cast())?, c"run".into())
        };
        self.retry_if_out_of_memory(|| self.call(load)).map(Function)
    }

    /// Enqueues a kernel. The grid may be smaller than `blocks`, so the kernel must use a grid-stride loop.
    ///
    /// # Safety
    /// `function` must belong to this GPU, `parameters` must match its struct, and it must stay inside their buffers.
    pub(crate) unsafe fn launch(&self, function: Function, blocks: usize, parameters: &[u64]) -> Result<()> {
        /// Enough blocks for each multiprocessor to keep the tail effect small.
        const MAX_BLOCKS_PER_SM: usize = 64;
        assert!(size_of_val(parameters) <= Self::MAX_PARAMETER_BYTES, "larger parameters are passed in a buffer");
        let blocks = blocks.min(self.multiprocessors * MAX_BLOCKS_PER_SM) as u32;
        let mut bytes = size_of_val(parameters);
        let key = |key: u32| ptr::without_provenance_mut::<c_void>(key as usize);
        let mut extra = [
            key(sys::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT),
            parameters.as_ptr().cast_mut().cast(),
            key(sys::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT),
            (&raw mut bytes).cast(),
            key(sys::CU_LAUNCH_PARAM_END_AS_INT),
        ];
        self.counters.launches.count();
        let (threads, extra) = (Self::BLOCK as u32, extra.as_mut_ptr());
        // SAFETY: the caller's promise. The driver copies the parameters before it returns.
        self.call(|| unsafe {
            sys::cuLaunchKernel(function.0, blocks, 1, 1, threads, 1, 1, 0, STREAM, ptr::null_mut(), extra).result()
        })
    }

    /// Calls the driver with this GPU's context bound.
    fn call<T>(&self, call: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        let _guard = ContextGuard::of(self.context)?;
        call().map_err(failure)
    }
}

/// Makes a context current on this thread, and restores the previous one, or none, when dropped. PyTorch reads its
/// current device from the context, so we must leave it as we found it.
struct ContextGuard(Option<sys::CUcontext>);

impl ContextGuard {
    fn of(context: sys::CUcontext) -> Result<Self> {
        let before = result::ctx::get_current().map_err(failure)?;
        if before == Some(context) {
            return Ok(Self(None));
        }
        // SAFETY: a GPU's context is never released.
        unsafe { result::ctx::set_current(context) }.map(|()| Self(Some(before.unwrap_or_default()))).map_err(failure)
    }
}

impl Drop for ContextGuard {
    fn drop(&mut self) {
        // SAFETY: `before` was this thread's context a moment ago, or is null, which unbinds ours.
        self.0.inspect(|&before| _ = unsafe { result::ctx::set_current(before) });
    }
}

#[cold]
fn failure(error: DriverError) -> Error {
    let kind =
        if error.0 == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Device };
    let text = error.error_string().map_or("an unknown error".into(), |text| text.to_string_lossy());
    Error::new(kind, format!("NVIDIA's driver reports: {text} ({:?})", error.0))
}
