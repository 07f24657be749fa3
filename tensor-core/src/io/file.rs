//! Opening and replacing files, and errors that name them.

use crate::error::{Error, Result, ensure, error};
use std::{
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    io::{self, BufWriter, Read},
    mem::MaybeUninit,
    path::{Path, PathBuf},
};
use tenshape_macros::on_demand;

/// Runs the body of the op `name`, and adds that name and the path to any error.
pub(super) fn attempt_on<T>(name: &'static str, path: &Path, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let _profiled = crate::profiler::enter(crate::profiler::Kind::Op, name);
    body().map_err(|error| error.about(path.display()).in_op(name, []))
}

/// Decoders report damaged data through `io::Error` too, so its kind decides ours.
#[on_demand(unoptimized)]
pub(super) fn failed(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => error!(Format, "it is truncated"),
        io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput if error.raw_os_error().is_none() => {
            error!(Format, "it is damaged: {error}")
        }
        _ => error!(Io, "{error}"),
    }
}

/// The file and its length, which every size in a header is checked against.
#[on_demand(unoptimized)]
pub(super) fn open(path: &Path) -> Result<(File, u64)> {
    // Asked first, since opening a pipe would wait for a writer.
    let kind = fs::metadata(path).map_err(failed)?.file_type();
    ensure!(kind.is_file(), Io, "it is {}", if kind.is_dir() { "a folder, not a file" } else { "not a regular file" });
    let file = File::open(path).map_err(failed)?;
    let length = file.metadata().map_err(failed)?.len();
    Ok((file, length))
}

/// A reader that can fill uninitialised memory, such as a tensor's new buffer.
pub(super) trait ReadUninit: Read {
    /// As `read_exact`, which may only be given initialised bytes.
    fn fill<'a>(&mut self, buffer: &'a mut [MaybeUninit<u8>]) -> io::Result<&'a mut [u8]> {
        let bytes = zeroed(buffer);
        self.read_exact(bytes).map(|()| bytes)
    }
}

impl<R: Read> ReadUninit for io::Take<R> {}

#[on_demand(unoptimized)]
impl ReadUninit for File {
    /// Clearing the bytes first would make a load a third slower.
    #[cfg(unix)]
    fn fill<'a>(&mut self, buffer: &'a mut [MaybeUninit<u8>]) -> io::Result<&'a mut [u8]> {
        use std::os::fd::AsRawFd;
        let mut rest = &mut buffer[..];
        while !rest.is_empty() {
            // SAFETY: the file is open, and the system writes to `rest` alone.
            match usize::try_from(unsafe { libc::read(self.as_raw_fd(), rest.as_mut_ptr().cast(), rest.len()) }) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(count) => rest = &mut rest[count..],
                Err(_) => match io::Error::last_os_error() {
                    error if error.kind() == io::ErrorKind::Interrupted => {}
                    error => return Err(error),
                },
            }
        }
        // SAFETY: the reads have covered all of it.
        Ok(unsafe { buffer.assume_init_mut() })
    }
}

#[on_demand(unoptimized)]
pub(super) fn zeroed(buffer: &mut [MaybeUninit<u8>]) -> &mut [u8] {
    // SAFETY: every byte is written before the slice is taken to be initialised.
    unsafe {
        buffer.as_mut_ptr().write_bytes(0, buffer.len());
        buffer.assume_init_mut()
    }
}

/// Gives `path` the contents that `write` writes, all at once: after a failure or a kill, the old file is whole.
pub(super) fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<()> {
    let fill = |file| {
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        writer.into_inner().map_err(|error| failed(error.into_error()))
    };
    // A rename asks only for the folder's permission. Opening the old file honours its own, and changes nothing.
    let permissions = match File::options().write(true).open(path) {
        Ok(old) => {
            let metadata = old.metadata().map_err(failed)?;
            if !metadata.is_file() {
                // A pipe or a device has no contents to lose, and must not be replaced by a file.
                return fill(old).map(drop);
            }
            Some(metadata.permissions())
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(failed(error)),
    };
    let target = follow_links(path);
    // In the same folder, since a rename cannot cross file systems.
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let (file, mut temporary) = TemporaryFile::create_in(folder).map_err(failed)?;
    if let Some(permissions) = permissions {
        // Some file systems have no permissions to set.
        _ = file.set_permissions(permissions);
    }
    fill(file)?.sync_all().map_err(failed)?;
    fs::rename(&temporary.path, &target).map_err(failed)?;
    temporary.is_renamed = true;
    Ok(())
}

/// Deletes its file when dropped, unless that was renamed. The crate `tempfile` would add 4% to a user's debug build.
struct TemporaryFile {
    path: PathBuf,
    is_renamed: bool,
}

#[on_demand(unoptimized)]
impl TemporaryFile {
    /// Creates an empty file with a random name. It never opens an existing file, or follows a link.
    fn create_in(folder: &Path) -> io::Result<(File, Self)> {
        const MAX_RETRIES: u32 = 100;
        let mut retries = 0;
        loop {
            let path = folder.join(format!(".tenshape-{:016x}.tmp", RandomState::new().hash_one(retries)));
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists && retries < MAX_RETRIES => retries += 1,
                created => return created.map(|file| (file, Self { path, is_renamed: false })),
            }
        }
    }
}

#[on_demand(unoptimized)]
impl Drop for TemporaryFile {
    fn drop(&mut self) {
        if !self.is_renamed {
            _ = fs::remove_file(&self.path);
        }
    }
}

/// The file that writing to `path` would reach, which need not exist yet.
#[on_demand(unoptimized)]
fn follow_links(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS + 1).last().expect("it starts with one")
}
