//! Native Linux AIO, which is asynchronous only for direct I/O.

use std::io;
use std::ops::Range;

use super::{Completion, Direction, Engine, EngineConfig, Request, Wait};
use crate::failure::describe;
use crate::sys::aio::{self, Context, ControlBlock, Event};

pub struct Aio {
    context: Context,
    blocks: Box<[ControlBlock]>,
    queued: Vec<*mut ControlBlock>,
    events: Box<[Event]>,
    unreaped: Range<usize>,
}

impl Aio {
    pub fn new(&EngineConfig { depth, max_reaped, .. }: &EngineConfig) -> io::Result<Self> {
        Ok(Self {
            context: Context::new(depth)?,
            blocks: vec![ControlBlock::default(); depth].into(),
            queued: Vec::with_capacity(depth),
            events: vec![Event::default(); max_reaped].into(),
            unreaped: 0..0,
        })
    }

    #[inline(always)]
    fn submit_and_collect(&mut self, at_least: usize, wait: Wait) -> io::Result<()> {
        self.submit()?;
        self.unreaped = match self.context.events(at_least, &mut self.events, wait.timeout()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => 0..0,
            count => 0..count?,
        };
        Ok(())
    }
}

/// Asks for a context of no size, which a kernel with AIO calls invalid. Making a real one would
/// take tens of milliseconds to undo.
pub fn why_missing() -> Option<String> {
    let error = Context::new(0).err().filter(|error| error.raw_os_error() != Some(libc::EINVAL))?;
    Some(format!("the kernel or container does not allow native AIO ({})", describe(&error)))
}

impl Engine for Aio {
    #[inline(always)]
    unsafe fn queue(&mut self, request: Request) {
        let block = &mut self.blocks[request.slot as usize];
        *block = ControlBlock {
            data: request.slot.into(),
            rw_flags: request.flags,
            opcode: match request.direction() {
                Direction::Read => aio::READ,
                Direction::Write => aio::WRITE,
            },
            priority: request.priority as i16,
            flags: if request.priority == 0 { 0 } else { aio::HAS_PRIORITY },
            fd: request.fd as u32,
            buffer: request.buffer as u64,
            length: request.length.into(),
            offset: request.offset,
            ..ControlBlock::default()
        };
        self.queued.push(block);
    }

    #[inline(always)]
    fn submit(&mut self) -> io::Result<()> {
        while !self.queued.is_empty() {
            // SAFETY: the blocks are ours, and whoever queued them vouched for their buffers.
            let taken = unsafe { self.context.submit(&self.queued) }?;
            self.queued.drain(..taken);
        }
        Ok(())
    }

    #[inline(always)]
    fn submit_and_wait(&mut self, wait: Wait) -> io::Result<()> {
        self.submit_and_collect(1, wait)
    }

    fn submit_and_wait_for(&mut self, count: u32) -> io::Result<()> {
        self.submit_and_collect(count as usize, Wait::Forever)
    }

    #[inline(always)]
    fn reap(&mut self) -> Option<Completion> {
        let event = &self.events[self.unreaped.next()?];
        Some(Completion { slot: event.data as u32, result: event.result as i32 })
    }
}
