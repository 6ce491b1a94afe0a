//! POSIX AIO, which the C library serves with threads of its own. glibc takes the requests on one
//! descriptor one at a time.

use std::collections::HashMap;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::{io, ptr};

use libc::aiocb;
use rustix::fs::{Mode, OFlags, fcntl_getfl, open};

use super::{Completion, Direction, Engine, EngineConfig, Request, Wait};

pub struct PosixAio {
    /// Each slot has a control block. The library's threads write to those in flight.
    blocks: *mut [aiocb],
    queued: Vec<(u32, Direction)>,
    /// A slot points to its control block while that is in flight, and is null otherwise.
    in_flight: Box<[*const aiocb]>,
    done: Vec<Completion>,
    /// A request has no flags, so durable writes go to descriptors that were opened for them.
    durable: HashMap<RawFd, OwnedFd>,
}

impl PosixAio {
    pub fn new(&EngineConfig { depth, files, write_flags, .. }: &EngineConfig) -> io::Result<Self> {
        let mut durable = HashMap::new();
        for file in files.iter().filter(|_| write_flags & libc::RWF_DSYNC as u32 != 0) {
            let flag =
                if write_flags & libc::RWF_SYNC as u32 != 0 { libc::O_SYNC } else { libc::O_DSYNC };
            let kept = fcntl_getfl(file.fd())? & (OFlags::RWMODE | OFlags::DIRECT);
            let flags = kept | OFlags::CLOEXEC | OFlags::from_bits_retain(flag as u32);
            let fd = file.fd().as_raw_fd();
            durable.insert(fd, open(format!("/proc/self/fd/{fd}"), flags, Mode::empty())?);
        }
        // SAFETY: all zeros are a valid control block.
        let blocks = (0..depth).map(|_| unsafe { std::mem::zeroed() }).collect();
        Ok(Self {
            blocks: Box::into_raw(blocks),
            queued: Vec::with_capacity(depth),
            in_flight: vec![ptr::null(); depth].into(),
            done: Vec::with_capacity(depth),
            durable,
        })
    }

    fn block(&self, slot: u32) -> *mut aiocb {
        self.blocks.cast::<aiocb>().wrapping_add(slot as usize)
    }

    /// Waits for any request in flight. It may return with none done.
    fn suspend(&self, wait: Wait) {
        let timeout = wait.timeout().map(|timeout| libc::timespec {
            tv_sec: timeout.as_secs() as _,
            tv_nsec: timeout.subsec_nanos().into(),
        });
        let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: each entry is null or a block in flight.
        unsafe { libc::aio_suspend(self.in_flight.as_ptr(), self.in_flight.len() as _, timeout) };
    }

    fn collect(&mut self) {
        for (slot, block) in (0..).zip(&mut self.in_flight).filter(|(_, block)| !block.is_null()) {
            // SAFETY: the block was submitted, and its result has yet to be taken.
            let result = match unsafe { libc::aio_error(*block) } {
                libc::EINPROGRESS => continue,
                // SAFETY: the same, and it is done.
                0 => (unsafe { libc::aio_return(block.cast_mut()) }) as i32,
                error => -error,
            };
            self.done.push(Completion { slot, result });
            *block = ptr::null();
        }
    }
}

impl Engine for PosixAio {
    unsafe fn queue(&mut self, request: Request) {
        // SAFETY: the slot is not in flight, so no other thread has its block.
        let block = unsafe { &mut *self.block(request.slot) };
        let durable = if request.is_durable() { self.durable.get(&request.fd) } else { None };
        block.aio_fildes = durable.map_or(request.fd, AsRawFd::as_raw_fd);
        block.aio_buf = request.buffer.cast();
        block.aio_nbytes = request.length as usize;
        block.aio_offset = request.offset as _;
        block.aio_sigevent.sigev_notify = libc::SIGEV_NONE;
        self.queued.push((request.slot, request.direction()));
    }

    fn submit(&mut self) -> io::Result<()> {
        for &(slot, direction) in &self.queued {
            let call = if direction == Direction::Read { libc::aio_read } else { libc::aio_write };
            // SAFETY: the block is ours, and whoever queued it vouched for its buffer.
            if unsafe { call(self.block(slot)) } != 0 {
                return Err(io::Error::last_os_error());
            }
            self.in_flight[slot as usize] = self.block(slot);
        }
        self.queued.clear();
        Ok(())
    }

    fn submit_and_wait(&mut self, wait: Wait) -> io::Result<()> {
        self.submit()?;
        if wait != Wait::No {
            self.suspend(wait);
        }
        self.collect();
        Ok(())
    }

    fn reap(&mut self) -> Option<Completion> {
        self.done.pop()
    }
}

impl Drop for PosixAio {
    fn drop(&mut self) {
        while self.in_flight.iter().any(|block| !block.is_null()) {
            self.suspend(Wait::Forever);
            self.collect();
        }
        // SAFETY: it came from a box, and nothing is in flight any more.
        drop(unsafe { Box::from_raw(self.blocks) });
    }
}
