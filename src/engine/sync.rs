//! One blocking system call for each request.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::BorrowedFd;

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::{Errno, ReadWriteFlags, pread, preadv2, pwrite, pwritev2};

use super::{Action, Completion, Engine, Request, Wait};
use crate::sys::block;

#[derive(Default)]
pub struct Sync {
    queued: Option<Request>,
    done: Option<Completion>,
}

impl Engine for Sync {
    const SYNCHRONOUS: bool = true;

    #[inline(always)]
    unsafe fn queue(&mut self, request: Request) {
        self.queued = Some(request);
    }

    #[inline(always)]
    fn submit_and_wait(&mut self, _: Wait) -> io::Result<()> {
        // SAFETY: whoever queued the request lends us its buffer.
        self.done = self.queued.take().map(|request| unsafe { perform(request) });
        Ok(())
    }

    #[inline(always)]
    fn reap(&mut self) -> Option<Completion> {
        self.done.take()
    }
}

/// Makes one request with a blocking call. The untimed work around trials uses this too.
///
/// # Safety
/// The request's file must be open, and its buffer must be lent to this call alone.
#[inline(always)]
pub unsafe fn perform(request: Request) -> Completion {
    let Request { action, fd, offset, length, buffer, flags, slot, .. } = request;
    // SAFETY: the caller vouches for the file.
    let file = unsafe { BorrowedFd::borrow_raw(fd) };
    // SAFETY: the caller vouches for the buffer. A trim has none, and does not come here.
    let data = || unsafe { std::slice::from_raw_parts_mut(buffer, length as usize) };
    let flags = ReadWriteFlags::from_bits_retain(flags);
    let moved = match action {
        Action::Read if flags.is_empty() => pread(file, data(), offset),
        Action::Write if flags.is_empty() => pwrite(file, data(), offset),
        Action::Read => preadv2(file, &mut [IoSliceMut::new(data())], offset, flags),
        Action::Write => pwritev2(file, &[IoSlice::new(data())], offset, flags),
        Action::Discard | Action::Punch => trim(action, file, offset, length.into()),
    };
    let result = moved.map_or_else(|error| -error.raw_os_error(), |moved| moved as i32);
    Completion { slot, result }
}

fn trim(action: Action, file: BorrowedFd<'_>, offset: u64, length: u64) -> Result<usize, Errno> {
    if action == Action::Discard {
        block::discard(file, offset, length)
            .map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))?;
    } else {
        fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, length)?;
    }
    Ok(length as usize)
}
