//! Factorisations from cuSOLVER, and from cuBLAS the triangular solves and the batched forms that cuSOLVER lacks.
//!
//! Some of their routines wait for the GPU, which no capture allows. So none is part of a graph: the graph is launched
//! in parts, around each call.

mod libraries;
mod routines;
mod sys;

pub(crate) use routines::{SvdJob, Triangular};

use super::{
    Gpu, check_not_forked,
    library::Library,
    library_call::{Handle, check, pointer},
    lock,
};
use crate::{
    dtype::DType,
    error::{Result, ensure},
};
use libraries::Libraries;
use std::{ffi::c_int, ptr, sync::Mutex};
use sys::{Address, Object, Status};

/// The most matrices in one call of a batched routine. It keeps the grids and the workspace within their limits.
const MAX_BATCH: usize = 1 << 14;

/// One GPU's handles of cuBLAS and cuSOLVER. They are made on first use, and one thread at a time may use them.
#[derive(Default)]
pub(super) struct SolverState(Mutex<[Option<Handle>; 2]>);

/// An argument that has one item for each matrix of a batch: the matrix itself, its pivots, or its address.
#[derive(Clone, Copy, Default)]
pub(crate) struct Items {
    pub(crate) address: u64,
    /// The bytes from one item to the next.
    pub(crate) step: u64,
}

/// Calls the routines for one dtype on each matrix of a batch.
pub(crate) struct Solver {
    gpu: &'static Gpu,
    libraries: &'static Libraries,
    dtype: DType,
    batch: usize,
}

/// The arguments that differ among the calls for one batch.
#[derive(Clone, Copy)]
struct Call {
    cublas: Object,
    cusolver: Object,
    /// The call's first matrix, and how many it has.
    first: usize,
    count: c_int,
    workspace: Address,
    /// In elements.
    workspace_length: c_int,
}

impl Call {
    fn at(self, items: Items) -> Address {
        pointer(items.address + self.first as u64 * items.step)
    }
}

/// Writes how many elements of workspace a call needs.
type Query<'a> = &'a dyn Fn(Call, *mut c_int) -> Status;

impl Gpu {
    /// `dtype` is `f32` or `f64`. It fails if a library is missing.
    pub(crate) fn solver(&self, dtype: DType, batch: usize) -> Result<Solver> {
        check_not_forked()?;
        let (gpu, libraries) = (Self::opened(self.number).expect("a GPU stays open"), Libraries::get(self.libraries)?);
        self.retry_if_out_of_memory(|| self.create_solver_handles(libraries))?;
        Ok(Solver { gpu, libraries, dtype, batch })
    }

    fn create_solver_handles(&self, libraries: &Libraries) -> Result<()> {
        let (Libraries { cublas, cusolver, .. }, mut handle) = (libraries, ptr::null_mut());
        let (_context, [of_cublas, of_cusolver]) = (self.bind()?, &mut *lock(&self.solver.0));
        if of_cublas.is_none() {
            // SAFETY: it writes one handle, for the bound context, whose stream this is.
            let created = unsafe {
                check((cublas.functions.cublasCreate_v2)(&mut handle))
                    .and_then(|()| check((cublas.functions.cublasSetStream_v2)(handle, self.stream.0)))
            };
            created.map_err(|status| self.library_failure(&cublas.library, status))?;
            *of_cublas = Some(Handle(handle));
        }
        if of_cusolver.is_none() {
            // SAFETY: the same.
            let created = unsafe {
                check((cusolver.functions.cusolverDnCreate)(&mut handle))
                    .and_then(|()| check((cusolver.functions.cusolverDnSetStream)(handle, self.stream.0)))
                    .and_then(|()| check(libraries.make_deterministic(handle)))
            };
            created.map_err(|status| self.library_failure(&cusolver.library, status))?;
            *of_cusolver = Some(Handle(handle));
        }
        Ok(())
    }
}

impl Solver {
    fn cusolver(&self) -> &'static sys::CusolverRoutines {
        &self.libraries.cusolver.routines[usize::from(self.dtype == DType::F64)]
    }

    fn cublas(&self) -> &'static sys::CublasRoutines {
        &self.libraries.cublas.routines[usize::from(self.dtype == DType::F64)]
    }

    /// Calls a `routine` of cuSOLVER on up to `per_call` matrices at a time, with the workspace that `query` asks for.
    fn call_cusolver(&self, per_call: usize, query: Query<'_>, routine: &dyn Fn(Call) -> Status) -> Result<()> {
        self.call(&self.libraries.cusolver.library, per_call, query, routine)
    }

    /// Calls a `routine` of cuBLAS on up to `per_call` matrices at a time.
    fn call_cublas(&self, per_call: usize, routine: &dyn Fn(Call) -> Status) -> Result<()> {
        self.call(&self.libraries.cublas.library, per_call, &|_, _| 0, routine)
    }

    fn call(
        &self,
        library: &Library,
        per_call: usize,
        query: Query<'_>,
        routine: &dyn Fn(Call) -> Status,
    ) -> Result<()> {
        let gpu = self.gpu;
        gpu.allowing_reads(|| gpu.leave_capture("calls a solver"))?;
        let (_context, handles) = (gpu.bind()?, lock(&gpu.solver.0));
        let [cublas, cusolver] = handles.map(|handle| handle.expect("a solver has its handles").0);
        let check = |status| check(status).map_err(|status| gpu.library_failure(library, status));
        for first in (0..self.batch).step_by(per_call) {
            let count = per_call.min(self.batch - first) as c_int;
            let mut call = Call { cublas, cusolver, first, count, workspace: ptr::null_mut(), workspace_length: 0 };
            let mut length = 0;
            let status = query(call, &mut length);
            ensure!(
                length >= 0 && status != sys::INVALID_VALUE,
                Shape,
                "the matrices are too large for {library}, whose workspace holds at most 2^31 elements"
            );
            check(status)?;
            // It is freed in the order of the stream.
            let workspace = gpu.allocate(length.max(1) as usize * self.dtype.itemsize())?;
            (call.workspace, call.workspace_length) = (workspace.address().as_ptr().cast(), length);
            gpu.counters.launches.count();
            check(routine(call))?;
        }
        Ok(())
    }
}
