//! What commands print, kept in case one of them fails.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{OFlags, fcntl_setfl};

const KEPT_BYTES: usize = 16 << 10;
/// A pipe holds 64 KiB, so a command that prints less never waits for us, nor wakes us.
const QUIET_BYTES: u64 = 32 << 10;
/// From this much on, the pipe would show in a command's time.
const MAX_TIMED_BYTES: u64 = 256 << 10;
/// Bounds one drain, as a command may print faster than we read.
const MAX_DRAINED_BYTES: u64 = 1 << 20;

/// One pipe for the whole invocation, so that a server which a setup left running can go on printing.
pub struct Output {
    reader: PipeReader,
    writer: PipeWriter,
    /// These two are of the present command.
    tail: Vec<u8>,
    bytes: u64,
}

impl Output {
    pub fn open() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        fcntl_setfl(&reader, OFlags::NONBLOCK)?;
        Ok(Self { reader, writer, tail: Vec::new(), bytes: 0 })
    }

    pub fn writer(&self) -> io::Result<PipeWriter> {
        self.writer.try_clone()
    }

    pub fn clear(&mut self) {
        self.drain();
        (self.tail, self.bytes) = (Vec::new(), 0);
    }

    pub fn drain(&mut self) {
        let known = self.tail.len();
        // It ends in an error once the pipe is empty, and keeps what it has read.
        let _ = (&self.reader).take(MAX_DRAINED_BYTES).read_to_end(&mut self.tail);
        self.bytes += (self.tail.len() - known) as u64;
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_BYTES));
    }

    /// The pipe, if it fills fast enough to be waited on.
    pub fn busy_pipe(&self) -> Option<BorrowedFd<'_>> {
        (self.bytes > QUIET_BYTES).then(|| self.reader.as_fd())
    }

    pub fn is_too_long_to_time(&self) -> bool {
        self.bytes > MAX_TIMED_BYTES
    }

    pub fn tail(&self) -> String {
        String::from_utf8_lossy(&self.tail).into_owned()
    }
}
