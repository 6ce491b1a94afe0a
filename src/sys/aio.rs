//! Native Linux AIO, as `<linux/aio_abi.h>` declares it.

use std::time::Duration;
use std::{io, ptr};

use libc::{SYS_io_destroy, SYS_io_getevents, SYS_io_setup, SYS_io_submit, syscall};

use super::checked;

pub const READ: u16 = 0;
pub const WRITE: u16 = 1;
pub const HAS_PRIORITY: u32 = 2;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ControlBlock {
    pub data: u64,
    #[cfg(target_endian = "little")]
    pub key: u32,
    pub rw_flags: u32,
    #[cfg(target_endian = "big")]
    pub key: u32,
    pub opcode: u16,
    pub priority: i16,
    pub fd: u32,
    pub buffer: u64,
    pub length: u64,
    pub offset: u64,
    pub reserved: u64,
    pub flags: u32,
    pub result_fd: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub data: u64,
    pub control_block: u64,
    pub result: i64,
    pub second_result: i64,
}

pub struct Context(libc::c_ulong);

impl Context {
    pub fn new(depth: usize) -> io::Result<Self> {
        let mut id: libc::c_ulong = 0;
        // SAFETY: the kernel writes one context id through the pointer.
        checked(unsafe { syscall(SYS_io_setup, depth, &raw mut id) })?;
        Ok(Self(id))
    }

    /// Returns how many of `blocks` the kernel took.
    ///
    /// # Safety
    /// Each control block must be live, and its buffer must stay so until its event is reaped.
    #[inline]
    pub unsafe fn submit(&self, blocks: &[*mut ControlBlock]) -> io::Result<usize> {
        // SAFETY: the caller vouches for the blocks; the slice gives their number.
        checked(unsafe { syscall(SYS_io_submit, self.0, blocks.len(), blocks.as_ptr()) })
    }

    #[inline]
    pub fn events(
        &self,
        at_least: usize,
        events: &mut [Event],
        timeout: Option<Duration>,
    ) -> io::Result<usize> {
        let timeout = timeout.map(|timeout| libc::timespec {
            tv_sec: timeout.as_secs() as _,
            tv_nsec: timeout.subsec_nanos().into(),
        });
        let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
        let (room, events) = (events.len(), events.as_mut_ptr());
        // SAFETY: the kernel writes at most `room` events, and only reads the timeout.
        checked(unsafe { syscall(SYS_io_getevents, self.0, at_least, room, events, timeout) })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the id is ours and is not used again. The call waits for requests in flight.
        unsafe { syscall(SYS_io_destroy, self.0) };
    }
}
