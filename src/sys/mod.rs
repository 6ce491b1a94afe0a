//! Kernel structures and calls that no crate offers.

pub mod aio;
pub mod block;
pub mod clock;
pub mod cpu;
pub mod extents;
mod filesystem;
pub mod launch;
pub mod memory;
pub mod module;
#[cfg(feature = "mpi")]
pub mod mpi;
pub mod nvme;
pub mod perf;
pub mod process;
pub mod scsi;
pub mod sense;
pub mod signal;
pub mod sysfs;
pub mod tape;

#[cfg(test)]
mod layout_tests;

use std::io;
use std::os::fd::AsRawFd;

pub use filesystem::{close, flush_filesystem, is_on_fuse, is_on_zfs};

/// Turns a raw system call's return value into a result.
fn checked(returned: impl TryInto<usize>) -> io::Result<usize> {
    returned.try_into().map_err(|_| io::Error::last_os_error())
}

/// # Safety
/// `argument` must be what the kernel expects with `request`, and so must all that it points at.
#[inline]
unsafe fn ioctl<T>(fd: impl AsRawFd, request: u32, argument: *const T) -> io::Result<usize> {
    // SAFETY: the caller vouches for the argument.
    checked(unsafe { libc::ioctl(fd.as_raw_fd(), request as _, argument) })
}
