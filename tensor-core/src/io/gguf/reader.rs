//! Reads the fields of a header, and keeps their bytes.

use crate::{
    error::{Result, ensure, error},
    io::file::failed,
};
use std::{
    fs::File,
    io::{BufReader, Read},
};

/// Several times the largest header of a published model, which its vocabulary fills.
const MAX_HEADER_BYTES: u64 = 64 << 20;
/// The format allows 65,535 bytes for a key and 64 for a tensor's name. Real ones are far below this.
const MAX_NAME_BYTES: u64 = 1024;

/// The header is read and not mapped, so what was checked cannot change afterwards.
pub(super) struct Reader<'a> {
    source: BufReader<&'a File>,
    file_length: u64,
    /// All that has been read.
    pub(super) bytes: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(file: &'a File, file_length: u64) -> Self {
        Self { source: BufReader::new(file), file_length, bytes: Vec::new() }
    }

    /// Checks that `count` more items of at least `size` bytes can be in the header. Messages call them `what`.
    pub(super) fn check_room(&self, count: u64, size: usize, what: &str) -> Result<()> {
        let end = count.saturating_mul(size as u64).saturating_add(self.bytes.len() as u64);
        ensure!(
            end <= self.file_length,
            Format,
            "it is truncated or damaged: the header needs {count} {what} at byte {}, but the file has {} bytes",
            self.bytes.len(),
            self.file_length
        );
        ensure!(
            end <= MAX_HEADER_BYTES,
            Format,
            "with {count} more {what}, the header is above the limit of {MAX_HEADER_BYTES} bytes"
        );
        Ok(())
    }

    pub(super) fn take(&mut self, count: u64) -> Result<&[u8]> {
        self.check_room(count, 1, "bytes")?;
        let start = self.bytes.len();
        self.bytes.resize(start + count as usize, 0);
        self.source.read_exact(&mut self.bytes[start..]).map_err(failed)?;
        Ok(&self.bytes[start..])
    }

    pub(super) fn u32(&mut self) -> Result<u32> {
        Ok(u32::from_le_bytes(self.take(4)?.try_into().expect("4 bytes")))
    }

    pub(super) fn u64(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.take(8)?.try_into().expect("8 bytes")))
    }

    /// A key, or a tensor's name.
    pub(super) fn name(&mut self) -> Result<String> {
        let length = self.u64()?;
        ensure!(length <= MAX_NAME_BYTES, Format, "a name of {length} bytes is above the limit of {MAX_NAME_BYTES}");
        let name = self.take(length)?;
        let damaged = |_| error!(Format, "it is damaged: the name {:?} is not UTF-8", String::from_utf8_lossy(name));
        str::from_utf8(name).map(str::to_owned).map_err(damaged)
    }
}
