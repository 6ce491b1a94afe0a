//! What is kept of a workload's requests, beyond their number and latency.

use std::time::Duration;

/// Each costs the loop some time, so all are off unless an output needs them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Monitoring {
    pub counts_depths: bool,
    /// Cuts each latency in two where the kernel has taken the request.
    pub splits_latency: bool,
    /// Gives a sample for each window of this length, or with zero for each request.
    pub sample_window: Option<Duration>,
    /// Reports each request as it is made.
    pub traces: bool,
    /// The windows in which the rate of bytes is sampled, and that of requests. It costs the loop
    /// nothing, as it is done at checkpoints.
    pub rate_windows: Option<[Duration; 2]>,
}

/// The error numbers that are counted, and do not end the trial.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToleratedErrors {
    pub of_reads: Vec<i32>,
    /// The errors that are tolerated in writes, trims and flushes.
    pub of_writes: Vec<i32>,
    /// Whether a failed verification is one of them.
    pub mismatches: bool,
    /// Whether running out of space is the workload's proper end.
    pub ends_when_full: bool,
    /// Whether any other error ends only this workload.
    pub spares_others: bool,
}
