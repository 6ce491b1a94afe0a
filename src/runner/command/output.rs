//! Where commands print to. The end of what goes to the pipe is kept, in case a command fails.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::pipe::fcntl_setpipe_size;

const KEPT_BYTES: usize = 16 << 10;
/// A command that prints fast must not wait while we look at its processes.
const PIPE_BYTES: usize = 1 << 20;

/// One pipe for the whole invocation, so that a server which a setup left running can go on printing.
pub struct Output {
    reader: PipeReader,
    writer: PipeWriter,
    buffer: Vec<u8>,
    /// The end of what the present command has printed.
    tail: Vec<u8>,
}

impl Output {
    pub fn open() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        fcntl_setfl(&reader, OFlags::NONBLOCK)?;
        let _ = fcntl_setpipe_size(&reader, PIPE_BYTES);
        Ok(Self { reader, writer, buffer: vec![0; PIPE_BYTES], tail: Vec::new() })
    }

    pub fn writer(&self) -> io::Result<PipeWriter> {
        self.writer.try_clone()
    }

    pub fn reader(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }

    pub fn clear(&mut self) {
        self.drain();
        self.tail.clear();
    }

    /// One read empties the pipe.
    pub fn drain(&mut self) {
        let length = self.reader.read(&mut self.buffer).unwrap_or(0);
        self.tail.extend(&self.buffer[length.saturating_sub(KEPT_BYTES)..length]);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_BYTES));
    }

    pub fn tail(&self) -> String {
        String::from_utf8_lossy(&self.tail).into_owned()
    }
}
