//! The output that `ZipWriter` is given. When dropped, that tries to finish its archive, and prints to standard error
//! if it cannot. So it is told of no failure, and its caller asks [`Failure`] instead.

use std::{
    cell::Cell,
    io::{self, Seek, SeekFrom, Write},
};

/// The first error that a [`Sink`] met.
#[derive(Default)]
pub(super) struct Failure(Cell<Option<io::Error>>);

impl Failure {
    pub(super) fn take(&self) -> io::Result<()> {
        self.0.take().map_or(Ok(()), Err)
    }

    /// `writer`, which writes to the sink, with the sink's failure as its own.
    pub(super) fn reported_by<W: Write>(&self, writer: W) -> impl Write {
        Reporting(writer, self)
    }
}

struct Reporting<'a, W>(W, &'a Failure);

impl<W: Write> Write for Reporting<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.0.write(bytes)?;
        self.1.take().map(|()| count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().and_then(|()| self.1.take())
    }
}

/// Writes a new file. After a failure it discards everything, and only keeps count of the position.
pub(super) struct Sink<'a, W> {
    out: Option<W>,
    failure: &'a Failure,
    position: u64,
    length: u64,
}

impl<'a, W> Sink<'a, W> {
    pub(super) fn new(out: W, failure: &'a Failure) -> Self {
        Self { out: Some(out), failure, position: 0, length: 0 }
    }

    fn attempt(&mut self, action: impl FnOnce(&mut W) -> io::Result<()>) {
        if let Some(Err(error)) = self.out.as_mut().map(action) {
            self.failure.0.set(Some(error));
            self.out = None;
        }
    }
}

impl<W: Write> Write for Sink<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|out| out.write_all(bytes));
        self.position += bytes.len() as u64;
        self.length = self.length.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(W::flush);
        Ok(())
    }
}

impl<W: Seek> Seek for Sink<'_, W> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(distance) => self.position.saturating_add_signed(distance),
            SeekFrom::End(distance) => self.length.saturating_add_signed(distance),
        };
        // Asked even where the position stays, so that a pipe is refused before anything is written to it.
        self.attempt(|out| out.seek(SeekFrom::Start(position)).map(drop));
        self.position = position;
        Ok(position)
    }
}
