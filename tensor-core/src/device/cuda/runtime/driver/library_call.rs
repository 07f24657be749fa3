//! What the calls of NVIDIA's libraries share: handles, workspaces and errors.

use super::{Gpu, library::Library, plan_cache::PlanId};
use crate::error::{Error, Result, error};
use cudarc::driver::sys::CUstream;
use std::{
    ffi::{c_int, c_void},
    hash::Hash,
    ptr,
};

/// A library's handle for one GPU. It is never destroyed.
#[derive(Clone, Copy)]
pub(super) struct Handle(pub(super) *mut c_void);

// SAFETY: a handle belongs to a context, and not to a thread.
unsafe impl Send for Handle {}

/// A device address, as the libraries take it.
pub(super) fn pointer(address: u64) -> *mut c_void {
    ptr::without_provenance_mut(address as usize)
}

/// Each library returns 0 on success.
pub(super) fn check(status: c_int) -> Result<(), c_int> {
    if status == 0 { Ok(()) } else { Err(status) }
}

/// A library's major and minor version, from its `GetProperty`.
pub(super) fn version(get_property: unsafe extern "C" fn(c_int, *mut c_int) -> c_int) -> [i32; 2] {
    const MAJOR_VERSION: c_int = 0;
    const MINOR_VERSION: c_int = 1;
    [MAJOR_VERSION, MINOR_VERSION].map(|property| {
        let mut value = 0;
        // SAFETY: it writes one integer, and needs no handle.
        unsafe { get_property(property, &mut value) };
        value
    })
}

impl Gpu {
    /// Enqueues `call`, which gets a workspace of `workspace_bytes` and the stream. The inner error is its status.
    ///
    /// The workspace comes from the pool for this one call, so a graph owns it as it does any other temporary.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue), except that `arguments` need not hold the workspace.
    pub(super) unsafe fn enqueue_with_workspace(
        &self,
        plan: PlanId,
        arguments: &impl Hash,
        workspace_bytes: usize,
        call: &dyn Fn(u64, CUstream) -> Result<(), c_int>,
    ) -> Result<Result<(), c_int>> {
        let gpu = Self::opened(self.number).expect("a GPU stays open");
        let workspace = (workspace_bytes > 0).then(|| gpu.allocate(workspace_bytes)).transpose()?;
        let (address, mut failure) = (workspace.as_ref().map_or(0, |it| it.address().addr().get() as u64), None);
        let mut call = |stream| {
            failure = call(address, stream).err();
            failure.map_or(Ok(()), |status| Err(error!(Device, "a library reports status {status}")))
        };
        // SAFETY: the caller's promise, and the workspace is freed in the order of the stream.
        let outcome = unsafe { self.enqueue(plan, &(arguments, address), &mut call) };
        failure.map_or_else(|| outcome.map(Ok), |status| Ok(Err(status)))
    }

    /// The error for a `status` of `library`. Libraries load their kernels late, and report a lack of room for them
    /// under several names, so any failure on a GPU that is nearly full counts as running out of memory.
    #[cold]
    pub(super) fn library_failure(&self, library: &Library, status: c_int) -> Error {
        /// More than a library needs for its kernels.
        const AMPLE_BYTES: usize = 512 << 20;
        match self.memory_stats().map(|memory| memory.free) {
            Ok(free @ ..AMPLE_BYTES) => error!(
                OutOfMemory,
                "{library} finds no room on cuda:{}, where {free} bytes are free (status {status})", self.number
            ),
            Ok(_) => error!(Device, "{library} reports status {status}"),
            Err(fault) => fault,
        }
    }
}
