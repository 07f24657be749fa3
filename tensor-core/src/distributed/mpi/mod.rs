//! Finds an MPI library at run time, and calls it through one trait, whichever family it is of.

mod abi;
mod binding;

use self::binding::Binding;
use super::launcher::Launcher;
use crate::{
    collective::Call,
    error::{Result, bail, ensure, error},
};
use libloading::Library;
use std::{
    env,
    error::Error,
    ffi::{c_char, c_int},
    path::{Path, PathBuf},
};

const LIBRARY_VARIABLE: &str = "TENSHAPE_MPI_LIBRARY";

/// The libraries that share one binary interface.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    OpenMpi,
    /// Also those that derive from it, such as Intel MPI and MVAPICH.
    Mpich,
}

/// A library that has been initialised. Only the thread that did that may call it.
pub(super) trait Mpi {
    fn rank(&self) -> usize;

    fn size(&self) -> usize;

    /// Runs a collective of all ranks. A reduction is of `f32`, `f64`, `i32` or `i64`, and `Avg` only sums.
    ///
    /// # Safety
    /// The buffers are in main memory and have the sizes that `call` gives, and nothing else uses what is written.
    unsafe fn run(&self, call: &Call) -> Result<()>;

    /// Each rank's `words`. It sleeps while it waits for them, where MPI's blocking calls would spin.
    fn gather_sleeping(&self, words: [u64; 2]) -> Result<Vec<[u64; 2]>>;

    /// This rank's place among those on its machine, and their `bytes`, joined. All have the same length.
    fn gather_on_machine(&self, bytes: &[u8]) -> Result<(usize, Vec<u8>)>;

    /// # Safety
    /// No other call may follow.
    unsafe fn finalize(&self);
}

/// Loads the library of `launcher`, and joins its job.
pub(super) fn start(launcher: &Launcher) -> Result<Box<dyn Mpi>> {
    let (library, family, file) = find(launcher)?;
    let title = format!("{} ({})", family.name(), file.display());
    // SAFETY: the library is of that family.
    let mpi: Result<Box<dyn Mpi>> = unsafe {
        match family {
            Family::OpenMpi => abi::open_mpi(library).and_then(|constants| Binding::start(library, constants)),
            Family::Mpich => Binding::start(library, abi::MPICH),
        }
    };
    let mpi = mpi.map_err(|cause| error!(Distributed, "{title} cannot be used: {cause}"))?;
    launcher.check(&title, mpi.rank(), mpi.size())?;
    Ok(mpi)
}

fn find(launcher: &Launcher) -> Result<(&'static Library, Family, PathBuf)> {
    let files = match env::var_os(LIBRARY_VARIABLE).filter(|file| !file.is_empty()) {
        Some(file) => vec![PathBuf::from(file)],
        None => launcher.families.iter().flat_map(|family| family.file_names()).map(PathBuf::from).collect(),
    };
    let mut refusals = Vec::new();
    for file in files {
        match load(&file, launcher) {
            Ok((library, family)) => return Ok((library, family, file)),
            Err(refusal) => refusals.push(refusal.to_string()),
        }
    }
    bail!(
        Distributed,
        "{} started this process, but its MPI library was not found ({}). Install it, put its folder on \
         LD_LIBRARY_PATH, or name it in {LIBRARY_VARIABLE}",
        launcher.name,
        refusals.join("; ")
    )
}

fn load(file: &Path, launcher: &Launcher) -> Result<(&'static Library, Family)> {
    let library = open(file).map_err(|why| error!(Distributed, "{}", why.source().unwrap_or(&why)))?;
    // MPI does not survive being unloaded.
    let (library, file) = (&*Box::leak(Box::new(library)), file.display());
    let Some(family) = Family::of(library) else { bail!(Distributed, "{file} is neither Open MPI nor MPICH") };
    ensure!(launcher.families.contains(&family), Distributed, "{file} is {}, the other kind", family.name());
    Ok((library, family))
}

#[cfg(unix)]
fn open(file: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: an MPI library's initialisers are sound. Open MPI's plug-ins need its symbols to be global.
    unsafe { libloading::os::unix::Library::open(Some(file), libc::RTLD_LAZY | libc::RTLD_GLOBAL) }.map(Into::into)
}

#[cfg(not(unix))]
fn open(file: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: an MPI library's initialisers are sound.
    unsafe { Library::new(file) }
}

impl Family {
    fn name(self) -> &'static str {
        match self {
            Self::OpenMpi => "Open MPI",
            Self::Mpich => "MPICH",
        }
    }

    fn file_names(self) -> &'static [&'static str] {
        match self {
            _ if cfg!(target_os = "macos") => &["libmpi.dylib"],
            Self::OpenMpi => &["libmpi.so.40"],
            // The second is Debian's name for it.
            Self::Mpich => &["libmpi.so.12", "libmpich.so.12"],
        }
    }

    fn of(library: &'static Library) -> Option<Self> {
        type GetVersion = unsafe extern "C" fn(*mut c_char, *mut c_int) -> c_int;
        if abi::open_mpi(library).is_ok() {
            return Some(Self::OpenMpi);
        }
        let (mut text, mut length) = (vec![0_u8; abi::MAX_VERSION_STRING], 0);
        // SAFETY: that is its type. It may be called before `MPI_Init`, and the buffer is as long as it asks.
        unsafe {
            abi::symbol::<GetVersion>(library, "MPI_Get_library_version").ok()?(text.as_mut_ptr().cast(), &mut length)
        };
        let text = String::from_utf8_lossy(&text);
        ["MPICH", "MVAPICH", "Intel(R) MPI"].iter().any(|name| text.contains(name)).then_some(Self::Mpich)
    }
}
