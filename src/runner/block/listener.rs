//! What the workers tell of their requests while a trial runs.

use super::offsets::IoRange;
use crate::failure::Result;
use crate::plan::FlushWith;
use crate::record::{Record, WorkloadCounters};
use crate::runner::RequestKind;

/// A listener is called on the meter's thread, whose time is never billed. Each workload has one
/// thread.
pub trait Listener {
    /// `record` holds the trials before this one.
    fn begin(&mut self, record: &Record, case: usize) -> Result<()>;

    fn take(&mut self, workload: usize, event: Event) -> Result<()>;

    /// This is called every few milliseconds. `counters` gives those of each workload so far.
    fn poll(&mut self, counters: &dyn Fn() -> Vec<WorkloadCounters>) -> Result<()>;

    fn end(&mut self) -> Result<()>;
}

/// Times count from the workload's own start.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    Issued { at_ns: u64, kind: RequestKind, range: IoRange },
    Flushed { at_ns: u64, file: u32, with: FlushWith },
    Completed(RequestKind, Sample),
}

/// One request, or all of a kind in a window of time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub end_ns: u64,
    /// Whether its window was cut short by the end of the trial.
    pub is_partial: bool,
    pub ios: u64,
    pub bytes: u64,
    pub offset: u64,
    /// Latencies are those of submission, of completion and of the whole, in that order.
    pub sums_ns: [u64; 3],
    pub maxima_ns: [u64; 3],
}
