//! Matrix products from cuBLASLt.
//!
//! The algorithm is the first that its heuristics offer, and is never chosen by timing, so a run repeats bit for bit.

mod gemm;
mod plan;
mod sys;

pub(crate) use gemm::{Gemm, GemmEpilogue, Matrices};

use super::{
    Gpu,
    library::Library,
    library_call::{Handle, check, version},
    lock,
    plan_cache::PlanCache,
};
use crate::error::{Result, ensure};
use plan::Plan;
use std::{ptr, sync::Mutex};

pub(super) struct Cublas {
    functions: sys::Functions,
    library: Library,
    pub(super) major: i32,
}

impl Cublas {
    /// Wraps `library`, if it is compatible with `driver_major`, the major CUDA version of the driver.
    pub(super) fn new(mut library: Library, driver_major: i32) -> Result<Self> {
        // SAFETY: the table is kept with its library.
        let functions = unsafe { sys::Functions::of(&mut library) }?;
        let version = version(functions.cublasLtGetProperty);
        library.check_version(version, driver_major)?;
        Ok(Self { functions, library, major: version[0] })
    }

    /// Checks that this cuBLASLt supports a GPU of compute `capability`. CUDA 13 dropped the GPUs before Turing.
    pub(super) fn check_supports(&self, capability: i32) -> Result<()> {
        let Self { library, major, .. } = self;
        ensure!(
            *major < 13 || capability >= 75,
            Device,
            "{library} is of CUDA {major}, and does not run on sm_{capability}, which needs the libraries of CUDA 12"
        );
        Ok(())
    }
}

/// What one GPU keeps for its products.
#[derive(Default)]
pub(super) struct CublasState {
    /// It is made on first use. Threads may share it.
    handle: Mutex<Option<Handle>>,
    plans: PlanCache<Gemm, Plan>,
}

impl Gpu {
    /// Enqueues `gemm`. Returns false if cuBLASLt has no algorithm for it, and the result is then incomplete.
    ///
    /// # Safety
    /// The matrices and the epilogue's elements must lie inside their buffers, and nothing else may use the outputs.
    pub(crate) unsafe fn multiply(&self, gemm: &Gemm) -> Result<bool> {
        /// Some kernels put the batch in a grid dimension that has this limit.
        const MAX_BATCH: usize = 65_535;
        for first in (0..gemm.batch).step_by(MAX_BATCH) {
            let part = gemm.part(first, MAX_BATCH.min(gemm.batch - first));
            // SAFETY: the caller's promise.
            if !self.retry_if_out_of_memory(|| unsafe { self.multiply_part(&part) })? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// # Safety
    /// As for [`multiply`](Self::multiply).
    unsafe fn multiply_part(&self, gemm: &Gemm) -> Result<bool> {
        let Cublas { functions, library, .. } = &self.libraries.cublas;
        let (Handle(handle), signature) = (self.cublas_handle()?, gemm.signature());
        // Some versions call an epilogue that they lack for these sizes an invalid value. It then runs separately.
        let is_refusal = |status| {
            status == sys::NOT_SUPPORTED
                || (status == sys::INVALID_VALUE && !matches!(gemm.epilogue, GemmEpilogue::None))
        };
        let make_plan = || {
            let _context = self.bind()?;
            // SAFETY: the context is bound.
            match unsafe { Plan::new(functions, handle, &signature) } {
                Err(status) if is_refusal(status) => Ok(None),
                plan => plan.map(Some).map_err(|status| self.library_failure(library, status)),
            }
        };
        let Some(plan) = self.cublas.plans.get(&signature, make_plan)? else { return Ok(false) };
        // SAFETY: the caller's promise. `gemm` determines the plan, and the context is bound while it runs.
        let outcome = unsafe {
            let run = |workspace, stream| plan.run(functions, handle, gemm, workspace, stream);
            self.enqueue_with_workspace(plan.id, gemm, plan.workspace_bytes(), &run)?
        };
        if outcome.is_err_and(is_refusal) {
            self.cublas.plans.reject(&signature);
            return Ok(false);
        }
        outcome.map(|()| true).map_err(|status| self.library_failure(library, status))
    }

    fn cublas_handle(&self) -> Result<Handle> {
        let mut slot = lock(&self.cublas.handle);
        if let Some(handle) = *slot {
            return Ok(handle);
        }
        let (Cublas { functions, library, .. }, mut handle) = (&self.libraries.cublas, ptr::null_mut());
        let _context = self.bind()?;
        // SAFETY: it writes one handle, for the bound context.
        check(unsafe { (functions.cublasLtCreate)(&mut handle) })
            .map_err(|status| self.library_failure(library, status))?;
        Ok(*slot.insert(Handle(handle)))
    }
}
