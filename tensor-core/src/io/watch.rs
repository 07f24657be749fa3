//! Notices when an open file is rewritten in place, as `cp` and `numpy.savez` do. Its old index would then lead to the
//! wrong bytes. A file that is renamed, replaced or deleted keeps its contents while it is open, so that is no change.

use super::file::failed;
use crate::error::{Result, ensure};
use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    thread,
    time::{Duration, SystemTime},
};
use tenshape_macros::on_demand;

/// This much of a file's start is compared byte for byte. The rest is judged by the length and the modification time.
const HEAD_BYTES: u64 = 4096;
/// Longer than a tick of the clock that Linux or Windows takes modification times from.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// A file as it was when it was opened.
pub(super) struct ChangeDetector {
    file: File,
    stamp: Stamp,
    head: Vec<u8>,
}

#[derive(PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
}

#[on_demand(unoptimized)]
impl Stamp {
    fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(|metadata| Self { length: metadata.len(), modified: metadata.modified().ok() })
    }
}

#[on_demand(unoptimized)]
impl ChangeDetector {
    pub(super) fn new(file: &File) -> Result<Self> {
        let stamp = Stamp::of(file).map_err(failed)?;
        // A second write within the tick of the last one would leave the time as it is.
        if stamp.length > HEAD_BYTES
            && let Some(age) = stamp.modified.and_then(|time| time.elapsed().ok())
        {
            thread::sleep(CLOCK_TICK.saturating_sub(age));
        }
        let head = read_start(file, HEAD_BYTES).map_err(failed)?;
        Ok(Self { file: file.try_clone().map_err(failed)?, stamp, head })
    }

    /// Checks that the bytes before `end` are as they were. It moves the file's position and puts it back.
    pub(super) fn check(&mut self, end: u64) -> Result<()> {
        let is_same = match usize::try_from(end).ok().and_then(|end| self.head.get(..end)) {
            Some(before) => read_start(&self.file, end).map_err(failed)? == before,
            None => Stamp::of(&self.file).map_err(failed)? == self.stamp,
        };
        ensure!(is_same, Io, "the file was overwritten or truncated after it was opened; open it again");
        Ok(())
    }
}

#[on_demand(unoptimized)]
fn read_start(mut file: &File, count: u64) -> io::Result<Vec<u8>> {
    let (position, mut bytes) = (file.stream_position()?, Vec::with_capacity(count as usize));
    file.rewind()?;
    file.take(count).read_to_end(&mut bytes)?;
    file.seek(SeekFrom::Start(position)).map(|_| bytes)
}
