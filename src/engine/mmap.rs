//! Copies to and from a shared mapping of the file, so that page faults do the I/O.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use rustix::mm::Advice;

use super::{Completion, Direction, Engine, EngineConfig, Request, Wait};
use crate::plan::Hint;
use crate::sys::memory::{Mapping, copy_mapped};

pub struct Mmap {
    mappings: BTreeMap<RawFd, Mapping>,
    queued: Option<Request>,
    done: Option<Completion>,
}

impl Mmap {
    pub fn new(config: &EngineConfig) -> io::Result<Self> {
        let mappings = config.files.iter().map(|file| {
            let mapping =
                Mapping::of_file(file.fd(), config.end_offset as usize, file.permit.is_some())?;
            mapping.advise(match config.hint {
                Hint::Normal | Hint::NoReuse => Advice::Normal,
                Hint::Sequential => Advice::Sequential,
                Hint::Random => Advice::Random,
            });
            Ok((file.fd().as_raw_fd(), mapping))
        });
        Ok(Self { mappings: mappings.collect::<io::Result<_>>()?, queued: None, done: None })
    }

    #[inline(always)]
    fn copy(&self, request: &Request) -> i32 {
        let (offset, length) = (request.offset as usize, request.length as usize);
        let covers = |mapping: &&Mapping| offset + length <= mapping.length();
        let Some(mapping) = self.mappings.get(&request.fd).filter(covers) else {
            return -libc::EINVAL;
        };
        let mapped = mapping.start().wrapping_add(offset);
        let (from, to) = match request.direction() {
            Direction::Read => (mapped, request.buffer),
            Direction::Write => (request.buffer, mapped),
        };
        // SAFETY: the range lies in the mapping, which is writable wherever a permit exists, and
        // whoever queued the request lends us its buffer.
        if unsafe { copy_mapped(from, to, length) } { request.length as i32 } else { -libc::EFAULT }
    }
}

impl Engine for Mmap {
    const SYNCHRONOUS: bool = true;

    #[inline(always)]
    unsafe fn queue(&mut self, request: Request) {
        self.queued = Some(request);
    }

    #[inline(always)]
    fn submit_and_wait(&mut self, _: Wait) -> io::Result<()> {
        let queued = self.queued.take();
        self.done =
            queued.map(|request| Completion { result: self.copy(&request), slot: request.slot });
        Ok(())
    }

    #[inline(always)]
    fn reap(&mut self) -> Option<Completion> {
        self.done.take()
    }

    fn release_pages(&mut self, file: BorrowedFd<'_>) {
        if let Some(mapping) = self.mappings.get(&file.as_raw_fd()) {
            mapping.advise(Advice::LinuxDontNeed);
        }
    }
}
