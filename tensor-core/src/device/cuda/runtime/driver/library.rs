//! Loads the first copy of one of NVIDIA's libraries that is compatible with the driver and the GPUs.

use super::search::{self, Candidate, Component, Major, Platform, Search};
use crate::error::{Result, ensure, error};
use std::{env, error::Error, ffi::c_void, fmt, path::PathBuf};

pub(super) const OLDEST_CUDA: i32 = 12;

/// A loaded library. It displays as its name and its path, since a machine often has several copies.
pub(super) struct Library {
    title: &'static str,
    file: PathBuf,
    handle: libloading::Library,
    _dependencies: Vec<libloading::Library>,
}

impl Library {
    /// Loads each copy of `component` until `accept` succeeds. `driver_major` is the driver's major CUDA version.
    pub(super) fn find<T>(component: &Component, driver_major: i32, accept: impl Fn(Self) -> Result<T>) -> Result<T> {
        let search = Search {
            component,
            platform: if cfg!(windows) { Platform::Windows } else { Platform::Unix },
            majors: &Vec::from_iter((OLDEST_CUDA..=driver_major).rev()),
            own_file: file_holding(search::variable as *const c_void).or_else(|| env::current_exe().ok()),
            variable: &search::variable,
        };
        // Prefer a copy that PyTorch has loaded, since a second copy would link to the first one's dependencies.
        let loaded = search.names().into_iter().take(search.file_majors().len()).filter_map(|(name, _)| {
            let handle = already_loaded(&name)?;
            Some(Ok(Self { title: component.title, file: name.into(), handle, _dependencies: Vec::new() }))
        });
        let installed = search.candidates().into_iter().filter_map(|candidate| Self::load(component.title, candidate));

        let mut first_refusal = None;
        for library in loaded.chain(installed) {
            match library.and_then(&accept) {
                Ok(accepted) => return Ok(accepted),
                Err(refusal) => _ = first_refusal.get_or_insert(refusal),
            }
        }
        Err(first_refusal.unwrap_or_else(|| {
            let (title, package) = (component.title, component.packages[usize::from(driver_major > 12)]);
            let toolkit = if matches!(component.major, Major::CudaLess(_)) {
                format!("install the CUDA {driver_major} toolkit, or ")
            } else {
                String::new()
            };
            error!(
                Device,
                "NVIDIA's library {title} was not found; {toolkit}`pip install {package}` in the active Python \
                 environment, or put its folder on {}",
                search.path_variable()
            )
        }))
    }

    /// Loads a candidate. Returns `None` if it is a bare name that the system's loader does not find.
    fn load(title: &'static str, Candidate { file, dependencies }: Candidate) -> Option<Result<Self>> {
        // SAFETY: the initialisers of NVIDIA's libraries are sound.
        let open = |file: &PathBuf| unsafe { libloading::Library::new(file) };
        // Ignore a dependency that fails to load. If it is really needed, the library reports that.
        let _dependencies = dependencies.iter().filter_map(|file| open(file).ok()).collect();
        match open(&file) {
            Ok(handle) => Some(Ok(Self { title, file, handle, _dependencies })),
            Err(_) if file.is_relative() => None,
            Err(why) => {
                let why = why.source().unwrap_or(&why);
                Some(Err(error!(Device, "{title} ({}) cannot be loaded: {why}", file.display())))
            }
        }
    }

    /// # Safety
    /// `F` must be the pointer type of the function `name`, and must not be called after `self` is dropped.
    pub(super) unsafe fn function<F: Copy>(&mut self, name: &str) -> Result<F> {
        // SAFETY: the caller's promise.
        let (function, address) = unsafe { (self.handle.get::<F>(name), self.handle.get::<*const c_void>(name)) };
        let (Ok(function), Ok(address)) = (function, address) else {
            return Err(error!(Device, "{self} has no function {name}"));
        };
        if self.file.is_relative()
            && let Some(file) = file_holding(*address)
        {
            self.file = file;
        }
        Ok(*function)
    }

    /// Checks the library's version against `driver_major`, the major CUDA version of the driver.
    pub(super) fn check_version(&self, [major, minor]: [i32; 2], driver_major: i32) -> Result<()> {
        ensure!(
            (OLDEST_CUDA..=driver_major).contains(&major),
            Device,
            "{self} is version {major}.{minor}, but the driver serves CUDA {driver_major}; install that of CUDA \
             {driver_major}"
        );
        Ok(())
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.title, self.file.display())
    }
}

/// Declares a table of a library's functions, which all return `$status`.
macro_rules! functions {
    ($visibility:vis struct $Table:ident -> $status:ty { $(fn $name:ident($($parameter:ty),* $(,)?);)* }) => {
        #[allow(non_snake_case, reason = "the names are NVIDIA's")]
        $visibility struct $Table {
            $($visibility $name: unsafe extern "C" fn($($parameter),*) -> $status,)*
        }

        impl $Table {
            /// # Safety
            /// The table must not be used after `library` is dropped.
            $visibility unsafe fn of(library: &mut $crate::device::cuda::runtime::driver::library::Library) -> $crate::error::Result<Self> {
                // SAFETY: the caller's promise.
                unsafe { Self::renamed(library, &str::to_owned) }
            }

            /// # Safety
            /// As for `of`, and each function that `rename` names must have the type of the one that it replaces.
            $visibility unsafe fn renamed(
                library: &mut $crate::device::cuda::runtime::driver::library::Library,
                rename: &dyn Fn(&str) -> String,
            ) -> $crate::error::Result<Self> {
                // SAFETY: the caller's promise, and the types are those of NVIDIA's headers.
                unsafe { Ok(Self { $($name: library.function(&rename(stringify!($name)))?,)* }) }
            }
        }
    };
}
pub(super) use functions;

#[cfg(unix)]
fn already_loaded(name: &str) -> Option<libloading::Library> {
    // SAFETY: nothing is loaded, so no initialiser runs.
    unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok().map(Into::into)
}

#[cfg(windows)]
fn already_loaded(name: &str) -> Option<libloading::Library> {
    libloading::os::windows::Library::open_already_loaded(name).ok().map(Into::into)
}

/// The program or library that the code at `address` was loaded from.
#[cfg(unix)]
fn file_holding(address: *const c_void) -> Option<PathBuf> {
    use std::{
        ffi::{CStr, OsStr},
        os::unix::ffi::OsStrExt,
    };
    // SAFETY: the struct is plain pointers. On success the name ends with a NUL, and lives as long as the code.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(PathBuf::from(OsStr::from_bytes(name.to_bytes()))).filter(|file| file.is_absolute())
}

#[cfg(windows)]
fn file_holding(_address: *const c_void) -> Option<PathBuf> {
    None
}
