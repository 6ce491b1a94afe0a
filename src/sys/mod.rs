//! Kernel structures and calls that no crate offers.

pub mod aio;
pub mod block;
pub mod clock;
pub mod cpu;
pub mod extents;
pub mod launch;
pub mod memory;
pub mod module;
#[cfg(feature = "mpi")]
mod mpi;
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

/// Turns a raw system call's return value into a result.
fn checked(returned: libc::c_long) -> io::Result<usize> {
    usize::try_from(returned).map_err(|_| io::Error::last_os_error())
}
