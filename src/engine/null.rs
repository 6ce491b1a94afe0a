//! Completes every request at once, with no system call: what is left is iotoll's own cost.

use std::hint::black_box;
use std::io;

use super::{Completion, Engine, Request, Wait};

/// With `ALONE`, it stands in for a synchronous engine, and otherwise for one that queues.
pub struct Null<const ALONE: bool> {
    only: Option<Completion>,
    several: Vec<Completion>,
}

impl<const ALONE: bool> Null<ALONE> {
    pub fn new(depth: usize) -> Self {
        Self { only: None, several: Vec::with_capacity(depth) }
    }
}

impl<const ALONE: bool> Engine for Null<ALONE> {
    const SYNCHRONOUS: bool = ALONE;

    #[inline(always)]
    unsafe fn queue(&mut self, request: Request) {
        // Unused, the offset and the data would not even be computed.
        black_box((request.offset, request.buffer));
        let completion = Completion { slot: request.slot, result: request.length as i32 };
        if ALONE { self.only = Some(completion) } else { self.several.push(completion) }
    }

    #[inline(always)]
    fn submit_and_wait(&mut self, _: Wait) -> io::Result<()> {
        Ok(())
    }

    #[inline(always)]
    fn reap(&mut self) -> Option<Completion> {
        if ALONE { self.only.take() } else { self.several.pop() }
    }
}
