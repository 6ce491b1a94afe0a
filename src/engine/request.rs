//! What is asked of an engine, and what it answers.

use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use crate::target::WritePermit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
    /// Discards a range of a device.
    Discard,
    /// Punches a hole in a file.
    Punch,
}

/// Its fields are private, so that none but a read can be built without a permit.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub(super) action: Action,
    pub(super) fd: RawFd,
    pub(super) offset: u64,
    pub(super) length: u32,
    pub(super) buffer: *mut u8,
    /// `RWF_` flags.
    pub(super) flags: u32,
    pub(super) slot: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion {
    pub slot: u32,
    /// The bytes moved, or an error number negated.
    pub result: i32,
}

impl Request {
    /// No file means the null engine.
    #[inline]
    pub fn read(file: Option<BorrowedFd<'_>>, offset: u64, length: u32) -> Self {
        let fd = file.map_or(-1, |file| file.as_raw_fd());
        let buffer = std::ptr::null_mut();
        Self { action: Action::Read, fd, offset, length, buffer, flags: 0, slot: 0 }
    }

    #[inline]
    pub fn permitted(action: Action, permit: &WritePermit, offset: u64, length: u32) -> Self {
        Self { action, ..Self::read(permit.file_for(offset, length.into()), offset, length) }
    }

    /// Says where the data lies, and by which number the completion will be known.
    #[inline]
    pub fn using(self, slot: u32, buffer: *mut u8, flags: u32) -> Self {
        Self { slot, buffer, flags, ..self }
    }

    #[cfg(test)]
    pub fn place(&self) -> (u64, u32, u32) {
        (self.offset, self.length, self.slot)
    }
}
