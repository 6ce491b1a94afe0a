//! What the meter brackets.

use std::time::Duration;

use crate::failure::Result;
use crate::record::TaskIo;
use crate::sys::cpu::CpuTime;

/// Something whose toll is measured: the workers, a program, or nothing at all. The meter calls
/// the methods that take `&mut self` in this order.
pub trait Load {
    /// Does untimed work that cannot then wait for long, such as starting threads and rings.
    fn arm(&mut self) -> Result<()> {
        Ok(())
    }

    /// Waits for the other ranks of an MPI job, before `start` and again after `settle`.
    fn wait_for_ranks(&mut self) -> Result<()> {
        Ok(())
    }

    fn start(&mut self) -> Result<()>;

    /// Returns whether the load has stopped.
    fn wait(&mut self, at_most: Duration) -> bool;

    /// Finishes deferred work on this thread. It is billed, though the wall clock has stopped.
    fn settle(&mut self) {}

    fn time(&mut self) -> LoadTime {
        LoadTime::default()
    }

    fn bytes_so_far(&self) -> u64 {
        0
    }

    /// Whether this does nothing, so that the machine can be watched without it.
    fn is_rest(&self) -> bool {
        false
    }

    fn processes(&self) -> Processes {
        Processes::ThisOne
    }
}

/// Where a load runs. A load in other processes lists those that are alive, and counts their I/O.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Processes {
    ThisOne,
    Started(Vec<u32>),
    Attached(Vec<u32>),
}

impl Processes {
    pub fn pids(self) -> Vec<u32> {
        match self {
            Self::ThisOne => Vec::new(),
            Self::Started(pids) | Self::Attached(pids) => pids,
        }
    }
}

/// The CPU time of a load's own threads or processes.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoadTime {
    pub own: CpuTime,
    /// The part of `own` that went on test data.
    pub payload_ns: u64,
    /// The time of the load's processes that is left out of `own`, such as a shell's start.
    pub untimed_ns: u64,
    /// The time of the load's threads in this process. The rest of the process's is io_uring's.
    pub threads_ns: u64,
    /// The name for that rest, if the C library runs threads for the load.
    pub library_threads: Option<&'static str>,
    /// The I/O of the load's processes, if it runs in others than this one.
    pub io: Option<TaskIo>,
    /// See [`crate::record::OwnTime::unaccounted_ns`].
    pub unaccounted_ns: Option<u64>,
}

/// The meter calls this now and then with the bytes moved so far. Its time is never billed.
pub type OnProgress<'a> = &'a mut dyn FnMut(u64);
