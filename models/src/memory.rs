//! Keeps a program's resident memory close to what it is using. A small quantised model has 90 MB of weights, beside
//! which the program's own code and the allocator's leftovers are not small.

pub use system::{map_large_blocks, release_unused};

use anyhow::{Context, Result};
use std::fs;

/// The bytes that are resident now, and the most that have been. Mapped files count as far as they have been read.
pub fn resident_bytes() -> Result<[u64; 2]> {
    let status = fs::read_to_string("/proc/self/status").context("measuring memory needs Linux")?;
    let bytes = |field: &str| {
        let line = status.lines().find_map(|line| line.strip_prefix(field))?;
        Some(1024 * line.split_whitespace().next()?.parse::<u64>().ok()?)
    };
    bytes("VmRSS:").zip(bytes("VmHWM:")).map(Into::into).context("the system does not tell a process's memory")
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod system {
    use std::{
        ffi::{c_int, c_void},
        ptr, slice,
    };

    /// Gives each large block its own mapping, which goes back to the system when it is freed.
    ///
    /// glibc would move such blocks to its heap, where those that a growing key-value cache frees are too small for
    /// those that it asks for next.
    pub fn map_large_blocks() {
        const LARGE_BYTES: c_int = 64 << 10;
        // SAFETY: the setting may change at any time, and applies only to later allocations.
        unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BYTES) };
    }

    /// Gives back the heap's free pages, and the pages of the program's own file, which return as they are used.
    ///
    /// Between two phases that run different code, this lets the peak hold one of them and not both.
    pub fn release_unused() {
        // SAFETY: trimming touches no live block, and the callback has the signature that glibc expects.
        unsafe {
            libc::malloc_trim(0);
            libc::dl_iterate_phdr(Some(release_read_only_segments), ptr::null_mut());
        }
    }

    /// Stops after the first object, which is the program. A library may have patched its own code.
    unsafe extern "C" fn release_read_only_segments(
        object: *mut libc::dl_phdr_info,
        _: usize,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: glibc passes a valid description, with that many headers. `sysconf` only reads a constant.
        let (base, headers, page) = unsafe {
            let headers = slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            ((*object).dlpi_addr, headers, libc::sysconf(libc::_SC_PAGESIZE) as usize)
        };
        for segment in
            headers.iter().filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0)
        {
            let address = (base + segment.p_vaddr) as usize;
            let (start, end) = (address.next_multiple_of(page), (address + segment.p_filesz as usize) / page * page);
            // SAFETY: these whole pages map the file and were never writable, so they come back with the same bytes.
            unsafe { libc::madvise(start as *mut c_void, end.saturating_sub(start), libc::MADV_DONTNEED) };
        }
        1
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod system {
    pub fn map_large_blocks() {}

    pub fn release_unused() {}
}
