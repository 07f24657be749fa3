//! A GPU behind NVIDIA's libraries, which are loaded at run time.
//!
//! Each GPU has one context and one queue of work, the default stream, for the life of the process. So work runs in
//! the order that it was asked for, from whichever thread, and a buffer can be freed while kernels still wait to read
//! it. Every call binds the context first, since any thread may make it.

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

/// What this machine has, or why it can use no GPU.
static MACHINE: LazyLock<Result<Machine>> = LazyLock::new(|| {
    probe::start().map(|(libraries, count)| Machine { libraries, gpus: (0..count).map(|_| OnceLock::new()).collect() })
});

impl Machine {
    fn get() -> Result<&'static Self> {
        let started = LazyLock::get(&MACHINE);
        // A parent that could use no GPU has the better reason.
        if !matches!(started, Some(Err(_))) {
            check_not_forked()?;
        }
        if started.is_none() {
            fork::watch();
        }
        MACHINE.as_ref().map_err(|cause| Error::new(cause.kind(), cause.to_string()))
    }

    /// Says why a GPU is not served, and which others are.
    fn target(&self, number: usize) -> Result<Target> {
        self.libraries.target(number).map_err(|cause| {
            let served = (0..self.gpus.len()).filter(|&other| self.libraries.target(other).is_ok());
            let served = Vec::from_iter(served.map(|other| format!("cuda:{other}")));
            Error::new(cause.kind(), format!("{cause}; {} can be used", served.join(" and ")))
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

// SAFETY: the driver's handles may be used from any thread, and that of cuBLAS and the ring are behind mutexes.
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
    /// The threads of every block.
    pub(crate) const BLOCK: usize = 256;
    /// The most bytes of parameters that every driver and GPU take.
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
            let _bound = Binding::of(context)?;
            (context, memory::Pool::open(device, has_pool).map_err(failure)?)
        };
        let (staging, blas, counters) = Default::default();
        Ok(Self { number, device, context, multiprocessors, libraries, target, pool, staging, blas, counters })
    }

    /// Gives back what the pool of each GPU in use keeps for reuse.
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

    /// The kernel `run` of `source`, from the cache on disk if it is there.
    pub(crate) fn load(&self, source: &str) -> Result<Function> {
        let nvrtc = &self.libraries.nvrtc;
        let entry = disk_cache::Entry::of((source, self.target.options(), nvrtc.version));
        if let Some(function) = entry.read().and_then(|image| self.load_image(&image).ok()) {
            return Ok(function);
        }
        self.counters.compilations.count();
        let image = nvrtc.compile(source, self.target)?;
        entry.write(&image);
        let blame = |cause: Error| Error::new(cause.kind(), format!("{cause}, on a kernel from {}", nvrtc.library));
        self.load_image(&image).map_err(blame)
    }

    fn load_image(&self, image: &[u8]) -> Result<Function> {
        // SAFETY: the image is as NVRTC made it.
        let load = || unsafe {
            result::module::get_function(result::module::load_data(image.as_ptr().cast())?, c"run".into())
        };
        self.making_room(|| self.call(load)).map(Function)
    }

    /// Queues a kernel. It may get fewer than `blocks`, so its blocks must loop over the work.
    ///
    /// # Safety
    /// `function` is this GPU's, `parameters` are its struct, and it stays inside the buffers that they give it.
    pub(crate) unsafe fn launch(&self, function: Function, blocks: usize, parameters: &[u64]) -> Result<()> {
        /// Enough blocks for each multiprocessor that none idles for long at the end.
        const MAX_BLOCKS_EACH: usize = 64;
        assert!(size_of_val(parameters) <= Self::MAX_PARAMETER_BYTES, "larger parameters are passed in a buffer");
        let blocks = blocks.min(self.multiprocessors * MAX_BLOCKS_EACH) as u32;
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
        let _bound = Binding::of(self.context)?;
        call().map_err(failure)
    }
}

/// Makes a context this thread's, and then restores the one before or the lack of one, from which PyTorch reads its
/// current device.
struct Binding(Option<sys::CUcontext>);

impl Binding {
    fn of(context: sys::CUcontext) -> Result<Self> {
        let before = result::ctx::get_current().map_err(failure)?;
        if before == Some(context) {
            return Ok(Self(None));
        }
        // SAFETY: a GPU's context is never released.
        unsafe { result::ctx::set_current(context) }.map(|()| Self(Some(before.unwrap_or_default()))).map_err(failure)
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        // SAFETY: it was this thread's a moment ago, or is null, which unbinds ours.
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
