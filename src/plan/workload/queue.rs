//! How a thread drives its queue, and where it runs.

use std::fmt;
use std::num::NonZeroU32;

use crate::plan::Share;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueueTuning {
    pub batching: Batching,
    pub ring: Ring,
    /// Each thread may run on any of these.
    pub cpus: Vec<usize>,
    pub nice: Option<i32>,
    pub priority: Option<IoPriority>,
    /// The shares of reads and of writes that get a priority of their own.
    pub request_priorities: Option<[(Share, IoPriority); 2]>,
    /// A request waits while another in flight shares a block with it.
    pub serializes_overlap: bool,
}

/// The class and the level are numbered as in `ionice`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IoPriority {
    pub class: u16,
    pub level: u16,
}

impl IoPriority {
    /// Packs the priority as the kernel takes it.
    pub fn packed(self) -> u16 {
        self.class << 13 | self.level
    }
}

impl fmt::Display for IoPriority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "class {} level {}", self.class, self.level)
    }
}

/// How a queueing engine is driven. By default batches suit the mode, and the first completion
/// ends the wait.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Batching {
    /// The most requests that are handed over at once.
    pub submit: Option<NonZeroU32>,
    /// The completions to wait for. With none, the thread spins.
    pub min_complete: Option<u32>,
    /// The most completions that are taken at once. It is no less than those waited for.
    pub max_reap: Option<NonZeroU32>,
    /// A full queue drains to this many before it is filled again.
    pub low_watermark: Option<u32>,
}

/// The speed-ups of io_uring to do without, and where its polling thread runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ring {
    pub unregistered_buffers: bool,
    pub unregistered_files: bool,
    pub poller_cpu: Option<u32>,
    /// One request in so many goes straight to the kernel's worker threads.
    pub async_every: Option<NonZeroU32>,
}

impl Batching {
    /// Smaller batches cost more in system calls than they gain.
    pub const MIN_USUAL: u32 = 8;
}
