//! Reads and writes at wherever the tape stands: one call, one record.

use std::io;
use std::os::fd::BorrowedFd;

use rustix::io::{Errno, read, write};

use super::{Completion, Direction, Engine, Request, Wait};
use crate::plan::FlushWith;
use crate::sys::tape::{self, Operation};

#[derive(Default)]
pub struct Tape {
    queued: Option<Request>,
    done: Option<Completion>,
}

impl Engine for Tape {
    const SYNCHRONOUS: bool = true;
    const MOVES_RECORDS: bool = true;

    unsafe fn queue(&mut self, request: Request) {
        self.queued = Some(request);
    }

    fn submit_and_wait(&mut self, _: Wait) -> io::Result<()> {
        // SAFETY: whoever queued the request lends us its buffer.
        self.done = self.queued.take().map(|request| unsafe { perform(request) });
        Ok(())
    }

    fn reap(&mut self) -> Option<Completion> {
        self.done.take()
    }

    /// A filemark waits for the drive to empty its buffer, and fits even past the early warning.
    fn flush(&mut self, drive: BorrowedFd<'_>, _: FlushWith) -> io::Result<()> {
        match tape::operate(drive, Operation::WriteFilemarks, 1) {
            Err(error) if error.raw_os_error() == Some(libc::ENOSPC) => Ok(()),
            result => result,
        }
    }
}

/// # Safety
/// The request's drive must be open, and its buffer must be lent to this call alone.
pub unsafe fn perform(request: Request) -> Completion {
    let Request { fd, length, buffer, slot, .. } = request;
    // SAFETY: the caller vouches for both.
    let (drive, data) = unsafe {
        (BorrowedFd::borrow_raw(fd), std::slice::from_raw_parts_mut(buffer, length as usize))
    };
    let moved = match request.direction() {
        Direction::Read => read(drive, data),
        Direction::Write => write(drive, data),
    };
    let result = match moved {
        Ok(moved) => moved as i32,
        // This is the early warning of the medium's end. Writes after it would succeed and fail in
        // turn.
        Err(Errno::NOSPC) => 0,
        Err(error) => -error.raw_os_error(),
    };
    Completion { slot, result }
}
