//! The st driver's calls, as `<linux/mtio.h>` declares them.

use std::io;
use std::os::fd::BorrowedFd;

use super::ioctl;

pub(super) const MTIOCTOP: u32 = 0x4008_6d01;
pub(super) const MTIOCGET: u32 = 0x8030_6d02;

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    ForwardFiles = 1,
    BackFiles = 2,
    ForwardRecords = 3,
    WriteFilemarks = 5,
    Rewind = 6,
    ToEndOfData = 12,
    /// A size of zero means variable.
    SetBlockSize = 20,
    SetOptions = 24,
    SetCompression = 32,
}

/// [`Operation::SetOptions`] takes this together with the options to set.
pub const SET_OPTIONS: u32 = 0x3000_0000;
pub const CLEAR_OPTIONS: u32 = 0x4000_0000;
/// These options merge writes, return before they end, and read ahead.
pub const BUFFERING_OPTIONS: u32 = 0x7;

#[repr(C)]
pub(super) struct Request {
    operation: i16,
    pub count: i32,
}

/// `struct mtget`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    kind: i64,
    partition: i64,
    block_and_density: i64,
    pub(super) flags: i64,
    errors: i64,
    /// The file and the record are negative when the driver has lost count.
    pub file: i32,
    pub record: i32,
}

pub fn operate(drive: BorrowedFd<'_>, operation: Operation, count: u32) -> io::Result<()> {
    let request = Request { operation: operation as i16, count: count as i32 };
    // SAFETY: the kernel reads one request.
    unsafe { ioctl(drive, MTIOCTOP, &raw const request) }.map(drop)
}

pub fn status(drive: BorrowedFd<'_>) -> io::Result<Status> {
    let mut status = Status::default();
    // SAFETY: the kernel writes one status.
    unsafe { ioctl(drive, MTIOCGET, &raw mut status) }.map(|_| status)
}

impl Status {
    pub fn is_loaded(self) -> bool {
        self.flags & 0x0100_0000 != 0
    }

    pub fn is_at_start(self) -> bool {
        self.flags & 0x4000_0000 != 0
    }

    pub fn is_write_protected(self) -> bool {
        self.flags & 0x0400_0000 != 0
    }

    /// A size of zero means variable.
    pub fn block_bytes(self) -> u32 {
        (self.block_and_density & 0xff_ffff) as u32
    }
}
