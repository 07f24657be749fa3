//! Collectives among GPUs, by NCCL. The library is loaded at the first one.
//!
//! They run on a stream of their own, so that they overlap the kernels of the main stream.

use super::{
    Gpu, check_not_forked,
    library::{Library, functions},
    lock,
    search::NCCL,
    stream::{RawEvent, Stream},
};
use crate::{
    collective::{Call, Collective, ReduceOp},
    dtype::DType,
    error::{Result, bail, ensure},
};
use cudarc::driver::sys::CUstream;
use std::{
    ffi::{CStr, c_char, c_int, c_void},
    ptr,
    sync::Mutex,
};

/// 2.13 has `bf16`, `ncclAvg` and `ncclGetLastError`.
const OLDEST_VERSION: c_int = 21300;

type Comm = *mut c_void;

/// `ncclUniqueId`: the address at which the ranks of a communicator meet.
#[repr(C)]
struct UniqueId([u8; 128]);

functions! {
    struct Functions -> c_int {
        fn ncclGetVersion(*mut c_int);
        fn ncclGetUniqueId(*mut UniqueId);
        fn ncclCommInitRank(*mut Comm, c_int, UniqueId, c_int);
        fn ncclCommDestroy(Comm);
        fn ncclAllReduce(*const u8, *mut u8, usize, c_int, c_int, Comm, CUstream);
        fn ncclBroadcast(*const u8, *mut u8, usize, c_int, c_int, Comm, CUstream);
        fn ncclAllGather(*const u8, *mut u8, usize, c_int, Comm, CUstream);
        fn ncclReduceScatter(*const u8, *mut u8, usize, c_int, c_int, Comm, CUstream);
    }
}

functions! {
    struct Messages -> *const c_char {
        fn ncclGetErrorString(c_int);
        fn ncclGetLastError(Comm);
    }
}

/// The library, for one GPU. It is never unloaded, since it starts threads.
pub(crate) struct Nccl {
    gpu: &'static Gpu,
    functions: Functions,
    messages: Messages,
    library: Library,
}

impl Nccl {
    pub(crate) fn load(gpu: usize) -> Result<&'static Self> {
        let gpu = Gpu::get(gpu)?;
        Library::find(&NCCL, gpu.libraries.driver_major, |mut library| {
            // SAFETY: the tables are kept with their library.
            let (functions, messages) = unsafe { (Functions::of(&mut library)?, Messages::of(&mut library)?) };
            let (nccl, mut version) = (Self { gpu, functions, messages, library }, 0);
            // SAFETY: it writes one integer.
            nccl.check(unsafe { (nccl.functions.ncclGetVersion)(&mut version) })?;
            let library = &nccl.library;
            ensure!(version >= OLDEST_VERSION, Device, "{library} has the version {version}; install 2.13 or later");
            Ok(&*Box::leak(Box::new(nccl)))
        })
    }

    /// One rank makes an id, and all pass it to [`connect`](Self::connect).
    pub(crate) fn new_id(&self) -> Result<[u8; 128]> {
        let (mut id, _guard) = (UniqueId([0; 128]), self.gpu.bind()?);
        // SAFETY: it fills the id.
        self.check(unsafe { (self.functions.ncclGetUniqueId)(&mut id) }).map(|()| id.0)
    }

    /// Returns once all `size` ranks have called it.
    pub(crate) fn connect(&'static self, id: [u8; 128], rank: usize, size: usize) -> Result<Communicator> {
        self.gpu.interrupt_capture()?;
        let (stream, mut comm, _guard) = (self.gpu.call(Stream::new)?, ptr::null_mut(), self.gpu.bind()?);
        // SAFETY: it writes one handle, for the GPU of the bound context.
        let status = unsafe { (self.functions.ncclCommInitRank)(&mut comm, size as _, UniqueId(id), rank as _) };
        self.check(status).map(|()| Communicator { nccl: self, comm: Mutex::new(Some(comm)), stream })
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: each returns null or a string that ends in a NUL, and the second ignores its argument.
        let [name, detail] = unsafe {
            [(self.messages.ncclGetErrorString)(status), (self.messages.ncclGetLastError)(ptr::null_mut())]
                .map(|text| if text.is_null() { c"" } else { CStr::from_ptr(text) }.to_string_lossy())
        };
        bail!(Distributed, "{} reports on cuda:{}: {name}. {}", self.library, self.gpu.number, detail.trim())
    }
}

/// This rank's link to the GPUs of the others.
pub(crate) struct Communicator {
    nccl: &'static Nccl,
    /// `None` once it is closed.
    comm: Mutex<Option<Comm>>,
    stream: Stream,
}

// SAFETY: any thread may use a stream, and the mutex lets one at a time use the communicator.
unsafe impl Send for Communicator {}
// SAFETY: as for `Send`.
unsafe impl Sync for Communicator {}

impl Communicator {
    /// Enqueues `call` after the main stream's work so far. Inside a graph, the rest of that run is launched one by one.
    ///
    /// # Safety
    /// Its buffers are on this GPU. They must not be used or freed until the result is dropped.
    pub(crate) unsafe fn enqueue(&self, call: &Call) -> Result<Enqueued> {
        let (gpu, functions, stream) = (self.nccl.gpu, &self.nccl.functions, self.stream.0);
        let (Call { collective, send, receive, count, .. }, dtype) = (*call, data_type(call.dtype));
        gpu.interrupt_capture()?;
        let (locked, _guard) = (lock(&self.comm), gpu.bind()?);
        let Some(comm) = *locked else { bail!(Distributed, "the program is ending") };
        gpu.call(|| self.stream.wait(&gpu.stream.mark()?))?;
        // SAFETY: the caller's promise.
        self.nccl.check(unsafe {
            match collective {
                Collective::AllReduce(op) => {
                    (functions.ncclAllReduce)(send, receive, count, dtype, reduction(op), comm, stream)
                }
                Collective::Broadcast { root } => {
                    (functions.ncclBroadcast)(send, receive, count, dtype, root as c_int, comm, stream)
                }
                Collective::AllGather => (functions.ncclAllGather)(send, receive, count, dtype, comm, stream),
                Collective::ReduceScatter(op) => {
                    (functions.ncclReduceScatter)(send, receive, count, dtype, reduction(op), comm, stream)
                }
            }
        })?;
        Ok(Enqueued { gpu, done: gpu.call(|| self.stream.mark())? })
    }

    /// Waits for this rank's collectives, which the others may still need, and leaves the communicator.
    pub(crate) fn close(&self) -> Result<()> {
        check_not_forked()?;
        let Some(comm) = lock(&self.comm).take() else { return Ok(()) };
        let _guard = self.nccl.gpu.bind()?;
        self.nccl.gpu.call(|| self.stream.synchronize())?;
        // SAFETY: the handle is not used again.
        self.nccl.check(unsafe { (self.nccl.functions.ncclCommDestroy)(comm) })
    }
}

/// A collective that may still be running. Dropping this makes the main stream wait for it. The host does not wait.
pub(crate) struct Enqueued {
    gpu: &'static Gpu,
    done: RawEvent,
}

impl Drop for Enqueued {
    fn drop(&mut self) {
        // A GPU that fails here fails in the next op too, which can report it.
        _ = self.gpu.call(|| self.gpu.stream.wait(&self.done));
    }
}

/// `ncclDataType_t`.
fn data_type(dtype: DType) -> c_int {
    match dtype {
        DType::U8 | DType::Bool => 1,
        DType::I32 => 2,
        DType::I64 => 4,
        DType::F16 => 6,
        DType::F32 => 7,
        DType::F64 => 8,
        DType::BF16 => 9,
        DType::ComplexF32 | DType::ComplexF64 => unreachable!("complex numbers travel as their parts"),
    }
}

/// `ncclRedOp_t`.
fn reduction(op: ReduceOp) -> c_int {
    match op {
        ReduceOp::Sum => 0,
        ReduceOp::Product => 1,
        ReduceOp::Max => 2,
        ReduceOp::Min => 3,
        ReduceOp::Avg => 4,
    }
}
