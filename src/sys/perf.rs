//! The two calls on a perf event that the `perf-event2` crate lacks.

use std::ffi::CStr;
use std::io;
use std::os::fd::RawFd;

use super::{checked, ioctl};

pub const LOST: u32 = 2;
pub const SAMPLE: u32 = 9;
pub(super) const SET_OUTPUT: u32 = 0x2405;
pub(super) const SET_FILTER: u32 = 0x4008_2406;

/// Sends the samples of `event` to the ring of `owner`.
pub fn share_ring(event: RawFd, owner: RawFd) -> io::Result<()> {
    // SAFETY: the call takes no pointers.
    checked(unsafe { libc::ioctl(event, SET_OUTPUT as _, owner) }).map(drop)
}

pub fn set_filter(event: RawFd, filter: &CStr) -> io::Result<()> {
    // SAFETY: the kernel only reads the string.
    unsafe { ioctl(event, SET_FILTER, filter.as_ptr()) }.map(drop)
}
