//! What the meter brackets.

use std::time::{Duration, Instant};

use super::DirtyData;
use crate::failure::Result;
use crate::record::TaskIo;
use crate::sys::cpu::CpuTime;
use crate::sys::signal;

/// Something whose toll is measured: the workers, a watched command, or nothing at all.
pub trait Load {
    /// Untimed work that leaves the machine at rest, such as evicting or warming a cache.
    fn prepare(&mut self, _tick: OnProgress) -> Result<()> {
        Ok(())
    }

    /// Untimed work that cannot rest for long, such as starting threads and rings.
    fn arm(&mut self) -> Result<()> {
        Ok(())
    }

    fn start(&mut self) -> Result<()>;

    /// Whether the load has stopped.
    fn wait(&mut self, at_most: Duration) -> bool;

    /// Finishes deferred work on this thread. It is billed, though the wall clock has stopped.
    fn settle(&mut self) {}

    /// Holds back the meter's last reading. Unlike settling, the wait is not billed.
    fn wait_before_last_reading(&mut self) -> Result<()> {
        Ok(())
    }

    /// Asks for an early end, because of something outside the load.
    fn cut_short(&mut self) {}

    /// Whether it stopped on an error or a signal.
    fn is_cut_short(&self) -> bool {
        false
    }

    fn bytes_so_far(&self) -> u64 {
        0
    }

    fn processes(&self) -> Processes {
        Processes::ThisOne
    }

    /// Those of its processes that are alive.
    fn pids(&self) -> Vec<u32> {
        Vec::new()
    }

    /// Asked once the load has settled.
    fn time(&mut self) -> LoadTime {
        LoadTime::default()
    }
}

/// Where a load runs. Of other processes, it reports the time and the I/O itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processes {
    ThisOne,
    Started,
    Attached,
}

/// The CPU time of a load's own threads or processes.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoadTime {
    pub own: CpuTime,
    /// The part of `own` that went on test data.
    pub payload_ns: u64,
    /// What its threads in this process used in all. The rest of the process is io_uring's.
    pub threads_ns: u64,
    /// What to call that rest instead, if the C library runs threads for the load.
    pub library_threads: Option<&'static str>,
    /// The I/O of its processes, if it runs in others than this one.
    pub io: Option<TaskIo>,
    /// See [`crate::record::OwnTime::unaccounted_ns`].
    pub unaccounted_ns: Option<u64>,
}

/// Called now and then with the bytes moved so far, on the thread whose time is never billed.
pub type OnProgress<'a> = &'a mut dyn FnMut(u64);

/// No load at all.
pub(super) struct IdleLoad<'a> {
    duration: Duration,
    until: Instant,
    /// The flush that ends a trial, which also writes out what other programs have left.
    flush: Option<&'a dyn Fn()>,
    before: Option<DirtyData>,
}

impl<'a> IdleLoad<'a> {
    pub(super) fn new(duration: Duration, flush: Option<&'a dyn Fn()>) -> Self {
        Self { duration, until: Instant::now(), flush, before: None }
    }
}

impl Load for IdleLoad<'_> {
    fn start(&mut self) -> Result<()> {
        self.before = self.flush.and_then(|_| DirtyData::now());
        self.until = Instant::now() + self.duration;
        Ok(())
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        std::thread::sleep(at_most.min(self.until.saturating_duration_since(Instant::now())));
        let is_over = Instant::now() >= self.until || signal::interrupted().is_some();
        // A flush with nothing to write still costs a little. A trial is longer than a rest, so that
        // cost would be taken out of it several times over.
        if is_over
            && let Some(before) = self.before
            && DirtyData::now().is_some_and(|now| now.dirtied_bytes == before.dirtied_bytes)
        {
            self.flush = None;
        }
        is_over
    }

    fn settle(&mut self) {
        self.flush.inspect(|flush| flush());
    }
}
