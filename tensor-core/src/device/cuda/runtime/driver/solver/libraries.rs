//! Loads cuSOLVER and cuBLAS, at the first factorisation.

use super::sys::{self, Object, Status};
use crate::{
    device::cuda::runtime::driver::{
        library::{Library, OLDEST_CUDA},
        library_call::version,
        probe,
        search::{CUBLAS, CUSOLVER},
    },
    error::{Error, Result, ensure},
};
use std::sync::OnceLock;

/// One of the two libraries.
pub(super) struct Loaded<Functions, Routines> {
    pub(super) library: Library,
    pub(super) functions: Functions,
    /// Those for `f32`, and those for `f64`.
    pub(super) routines: [Routines; 2],
}

pub(super) struct Libraries {
    pub(super) cublas: Loaded<sys::CublasFunctions, sys::CublasRoutines>,
    pub(super) cusolver: Loaded<sys::CusolverFunctions, sys::CusolverRoutines>,
    set_deterministic_mode: Option<sys::SetDeterministicMode>,
}

impl Libraries {
    pub(super) fn get(required: &probe::Libraries) -> Result<&'static Self> {
        static LIBRARIES: OnceLock<Result<Libraries>> = OnceLock::new();
        let libraries = LIBRARIES.get_or_init(|| Self::find(required.cublas.major, required.driver_major));
        libraries.as_ref().map_err(|cause| Error::new(cause.kind(), cause.to_string()))
    }

    /// `cuda_major` is that of cuBLASLt, which has been chosen to suit the GPUs.
    fn find(cuda_major: i32, driver_major: i32) -> Result<Self> {
        // cuSOLVER links to cuBLAS, and finds it wherever it is once it is loaded.
        // SAFETY: the tables are kept with their library.
        let cublas = Library::find(&CUBLAS, cuda_major, |mut library| unsafe {
            let functions = sys::CublasFunctions::of(&mut library)?;
            library.check_version(version(functions.cublasGetProperty), driver_major)?;
            let doubles = sys::CublasRoutines::renamed(&mut library, &|name| name.replace("cublasS", "cublasD"))?;
            Ok(Loaded { routines: [sys::CublasRoutines::of(&mut library)?, doubles], functions, library })
        })?;
        // SAFETY: the same.
        let mut cusolver = Library::find(&CUSOLVER, cuda_major, |mut library| unsafe {
            let functions = sys::CusolverFunctions::of(&mut library)?;
            let [major, minor] = version(functions.cusolverGetProperty);
            ensure!(
                (OLDEST_CUDA..=driver_major).contains(&(major + 1)),
                Device,
                "{library} is version {major}.{minor}, but the driver serves CUDA {driver_major}; install cuSOLVER {}",
                driver_major - 1
            );
            let doubles = sys::CusolverRoutines::renamed(&mut library, &|name| name.replace("DnS", "DnD"))?;
            Ok(Loaded { routines: [sys::CusolverRoutines::of(&mut library)?, doubles], functions, library })
        })?;
        // SAFETY: that is its type, and it is kept with its library.
        let set_deterministic_mode = unsafe { cusolver.library.function("cusolverDnSetDeterministicMode") }.ok();
        Ok(Self { cublas, cusolver, set_deterministic_mode })
    }

    /// # Safety
    /// `handle` must be one of cuSOLVER's.
    pub(super) unsafe fn make_deterministic(&self, handle: Object) -> Status {
        // SAFETY: the caller's promise.
        self.set_deterministic_mode.map_or(0, |set| unsafe { set(handle, sys::DETERMINISTIC_RESULTS) })
    }
}
