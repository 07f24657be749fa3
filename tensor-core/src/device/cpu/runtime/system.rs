//! How much main memory this process can have, and how it is paged.

use std::{
    ptr::NonNull,
    sync::atomic::{AtomicUsize, Ordering},
};

/// The last measurement, or 0 before the first. A measurement reads several files, so it is kept.
static MEMORY: AtomicUsize = AtomicUsize::new(0);
static MEMORY_AND_SWAP: AtomicUsize = AtomicUsize::new(0);

/// The bytes of memory that the machine has, or that the process's container allows if that is less.
#[inline]
pub(super) fn memory_limit() -> usize {
    match MEMORY.load(Ordering::Relaxed) {
        0 => measure()[0],
        bytes => bytes,
    }
}

/// Whether `bytes` fit in memory and swap. Linux overcommits: a larger allocation can succeed, and then get the
/// process killed when it is touched.
pub(super) fn could_hold(bytes: usize) -> bool {
    // A container's limit can be raised while it runs, so measure again before refusing.
    bytes <= MEMORY_AND_SWAP.load(Ordering::Relaxed) || bytes <= measure()[1]
}

#[cold]
fn measure() -> [usize; 2] {
    let [memory, memory_and_swap] = os::limits().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
    MEMORY.store(memory, Ordering::Relaxed);
    MEMORY_AND_SWAP.store(memory_and_swap, Ordering::Relaxed);
    [memory, memory_and_swap]
}

/// Reads `proc` and `sys` under `root` from here on, for tests of limits that the machine does not have.
#[cfg(target_os = "linux")]
pub fn mock_cgroups(root: &std::path::Path) {
    os::MOCK_ROOT.set(root.into()).expect("a process has one mock");
    measure();
}

pub(super) use os::use_huge_pages;

#[cfg(target_os = "linux")]
mod os {
    use crate::device::cpu::runtime::cgroup::Limits;
    use std::{
        path::{Path, PathBuf},
        sync::OnceLock,
    };

    pub(super) static MOCK_ROOT: OnceLock<PathBuf> = OnceLock::new();

    /// The bytes of memory, and of memory and swap together.
    pub(super) fn limits() -> [u64; 2] {
        // SAFETY: the struct is plain numbers, and `sysinfo` writes only to it.
        let (status, info) = unsafe {
            let mut info: libc::sysinfo = std::mem::zeroed();
            (libc::sysinfo(&mut info), info)
        };
        let bytes = |units| u64::try_from(u128::from(units) * u128::from(info.mem_unit)).ok().filter(|_| status == 0);
        let [memory, swap] = [info.totalram, info.totalswap].map(|units| bytes(units).unwrap_or(u64::MAX));
        let group = Limits::read(MOCK_ROOT.get().map_or(Path::new("/"), PathBuf::as_path));
        let memory = memory.min(group.memory);
        [memory, memory.saturating_add(swap.min(group.swap)).min(group.memory_and_swap)]
    }

    pub(crate) fn use_huge_pages(start: super::NonNull<u8>, bytes: usize) {
        // SAFETY: the range is ours, and the advice changes no contents. A refusal only costs speed.
        unsafe { libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub(super) fn limits() -> [u64; 2] {
        [u64::MAX; 2]
    }

    pub(crate) fn use_huge_pages(_start: super::NonNull<u8>, _bytes: usize) {}
}
