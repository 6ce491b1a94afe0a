//! Completes every request at once, with no system call: what is left is iotoll's own cost.

use std::hint::black_box;
use std::io;

use super::{Completion, Engine, Request, Wait};

/// With `DEPTH_ONE`, the null engine stands in for a synchronous one, and otherwise for one that
/// queues.
pub struct Null<const DEPTH_ONE: bool> {
    single: Option<Completion>,
    queued: Vec<Completion>,
}

impl<const DEPTH_ONE: bool> Null<DEPTH_ONE> {
    pub fn new(depth: usize) -> Self {
        Self { single: None, queued: Vec::with_capacity(depth) }
    }
}

impl<const DEPTH_ONE: bool> Engine for Null<DEPTH_ONE> {
    const SYNCHRONOUS: bool = DEPTH_ONE;

    #[inline(always)]
    unsafe fn queue(&mut self, request: Request) {
        // The compiler would not even compute an offset or data that went unused.
        black_box((request.offset, request.buffer));
        let completion = Completion { slot: request.slot, result: request.length as i32 };
        if DEPTH_ONE { self.single = Some(completion) } else { self.queued.push(completion) }
    }

    #[inline(always)]
    fn submit_and_wait(&mut self, _: Wait) -> io::Result<()> {
        Ok(())
    }

    #[inline(always)]
    fn reap(&mut self) -> Option<Completion> {
        if DEPTH_ONE { self.single.take() } else { self.queued.pop() }
    }
}
