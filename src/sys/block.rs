//! Calls on block devices and on the page cache in front of them.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use super::{checked, ioctl};

pub(super) const BLKDISCARD: u32 = 0x1277;
pub(super) const LOOP_GET_STATUS64: u32 = 0x4c05;

/// The flag for `preadv2` that drops pages once they are used (Linux 6.14).
pub const RWF_DONTCACHE: u32 = 0x80;

/// The head of `struct loop_info64`.
#[repr(C)]
#[derive(Default)]
pub(super) struct LoopStatus {
    pub device: u64,
    pub inode: u64,
    rest: [u64; 27],
}

pub fn discard(device: BorrowedFd<'_>, offset: u64, length: u64) -> io::Result<()> {
    let range = [offset, length];
    // SAFETY: BLKDISCARD reads two 64-bit numbers.
    unsafe { ioctl(device, BLKDISCARD, range.as_ptr()) }.map(drop)
}

/// Returns the device and inode numbers of the file behind a loop device.
pub fn loop_backing(device: BorrowedFd<'_>) -> io::Result<(u64, u64)> {
    let mut status = LoopStatus::default();
    // SAFETY: the kernel fills one `loop_info64`, whose size `LoopStatus` has.
    unsafe { ioctl(device, LOOP_GET_STATUS64, &raw mut status) }?;
    Ok((status.device, status.inode))
}

/// Returns how many pages of a file are in the cache (Linux 6.5).
pub fn cached_pages(file: BorrowedFd<'_>) -> io::Result<u64> {
    const SYS_CACHESTAT: libc::c_long = 451;
    let (whole_file, mut counts) = ([0u64; 2], [0u64; 5]);
    // SAFETY: the kernel reads a range of two numbers and writes five counts.
    checked(unsafe {
        libc::syscall(SYS_CACHESTAT, file.as_raw_fd(), whole_file.as_ptr(), counts.as_mut_ptr(), 0)
    })
    .map(|_| counts[0])
}

/// Writes dirty pages out and waits for them, without flushing the drive's own cache.
pub fn write_back(file: BorrowedFd<'_>, offset: u64, length: u64) -> io::Result<()> {
    let flags = libc::SYNC_FILE_RANGE_WAIT_BEFORE
        | libc::SYNC_FILE_RANGE_WRITE
        | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    // SAFETY: the call takes no pointers.
    checked(unsafe { libc::sync_file_range(file.as_raw_fd(), offset as _, length as _, flags) })?;
    Ok(())
}
