//! When each request of a paced thread is due. The threads that share a rate take turns in one
//! even schedule, so the requests are the same however many threads there are.

use std::time::Duration;

use crate::plan::{Bytes, Op, Share, Workload};
use crate::runner::stats::Totals;

/// The phase sweeps there and back over this many requests. That is no ratio of small numbers, so
/// the sweep cannot lock on to the tick either.
const SWEEP_REQUESTS: f64 = 161.803_398_875;

/// An exactly even pace would meet the kernel's tick at the same point of every request, and
/// whatever is sampled at the tick would see only that point. So the phase drifts ahead and back
/// by one interval, which changes no gap by more than 1.3%.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// Requests are this far apart, whichever thread makes them.
    interval_ns: f64,
    thread: f64,
    threads: f64,
    /// With a rate in bytes over mixed sizes, a request takes one interval for each mean block.
    pub mean_block: Option<Bytes>,
    /// The request in which a trial's end falls takes this many intervals, on average.
    last_request_intervals: f64,
    /// This many of the thread's own requests, of the mean size, fit in the trial.
    quota: f64,
    /// The requests' worth of time by which chance has put the schedule back so far.
    lag: f64,
}

impl Pace {
    /// Paces one of `threads` that share `iops` among them.
    pub fn new(iops: f64, thread: u64, threads: u64) -> Self {
        Self {
            interval_ns: 1e9 / iops,
            thread: thread as f64,
            threads: threads as f64,
            mean_block: None,
            last_request_intervals: 1.0,
            quota: f64::INFINITY,
            lag: 0.0,
        }
    }

    /// Holds the bytes to the rate, which a few requests of mixed sizes would otherwise miss.
    pub fn in_bytes(self, workload: &Workload) -> Self {
        let mean_block = workload.mean_block();
        if mean_block == workload.largest_block() {
            return self;
        }
        // The end is likelier to fall in a large request, so each size is weighted by its bytes.
        let mix = workload.mix(workload.op == Op::Read);
        let square = |size: Bytes| (size.0 as f64 / mix.mean_bytes()).powi(2);
        let squares = mix.shares().iter().map(|&(size, Share(share))| share * square(size));
        Self { mean_block: Some(mean_block), last_request_intervals: squares.sum(), ..self }
    }

    /// Leaves out the last request unless more than `min_share` of its interval lies within
    /// `time`. The first request of the schedule is always made.
    pub fn ending_after(self, time: Duration, min_share: f64) -> Self {
        let intervals = time.as_nanos() as f64 / self.interval_ns;
        let margin = (self.thread + min_share) * self.last_request_intervals;
        let quota = (intervals - margin) / self.threads;
        let quota = if self.thread == 0.0 { quota.max(f64::MIN_POSITIVE) } else { quota };
        Self { quota, ..self }
    }

    /// Makes the gap after the latest request so many times the usual one.
    pub fn stretch_gap(&mut self, factor: f64) {
        self.lag += factor - 1.0;
    }

    /// Returns when the next request is due, since the start of the trial, or `u64::MAX` if there
    /// is to be none.
    #[inline]
    pub fn due_ns(self, issued: Totals) -> u64 {
        let requests = self.requests(issued);
        if requests >= self.quota {
            return u64::MAX;
        }
        let turn = requests * self.threads + self.thread;
        let sweeps = turn / SWEEP_REQUESTS;
        let drift = 1.0 - (2.0 * (sweeps - sweeps as u64 as f64) - 1.0).abs();
        ((turn - drift) * self.interval_ns) as u64
    }

    /// Returns when the interval of the latest request ends.
    pub fn span_ns(self, issued: Totals) -> u64 {
        let latest_turn = (self.requests(issued) - 1.0) * self.threads + self.thread;
        ((latest_turn + 1.0) * self.interval_ns) as u64
    }

    #[inline]
    fn requests(self, issued: Totals) -> f64 {
        self.lag
            + match self.mean_block {
                Some(block) => issued.bytes as f64 / block.0 as f64,
                None => issued.ios as f64,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When the requests of all threads are due in a trial of `seconds`, in order.
    fn schedule(iops: f64, threads: u64, seconds: u64) -> Vec<u64> {
        let of_thread = |thread| {
            let pace =
                Pace::new(iops, thread, threads).ending_after(Duration::from_secs(seconds), 0.5);
            let due = (0..).map(move |ios| pace.due_ns(Totals { ios, bytes: 0 }));
            due.take_while(|&due_ns| due_ns != u64::MAX)
        };
        let mut due: Vec<_> = (0..threads).flat_map(of_thread).collect();
        due.sort_unstable();
        due
    }

    #[test]
    fn ticks_meet_every_phase_of_a_request_equally() {
        for (iops, threads, tick_ns) in [
            (1000.0, 1, 4_000_000),
            (1000.0, 4, 4_000_000),
            (10_000.0, 1, 4_000_000),
            (10_000.0, 64, 1_000_000),
        ] {
            let due = schedule(iops, threads, 10);
            // A load that is busy for the first 30% of each interval, sampled at the tick.
            let ticks: Vec<_> = (1..9_000_000_000 / tick_ns).map(|tick| tick * tick_ns).collect();
            let busy = ticks.iter().filter(|&&tick| {
                let latest = due[due.partition_point(|&due| due <= tick) - 1];
                ((tick - latest) as f64) < 0.3e9 / iops
            });
            let share = busy.count() as f64 / ticks.len() as f64;
            assert!((share - 0.3).abs() < 0.02, "{share} at {iops} IOPS");
        }
    }

    #[test]
    fn gaps_stay_even_on_any_number_of_threads() {
        for threads in [1, 7, 1000] {
            let due = schedule(1000.0, threads, 1);
            assert_eq!(due.len(), 1000);
            assert!(due.windows(2).all(|pair| (pair[1] - pair[0]).abs_diff(1_000_000) < 13_000));
        }
    }
}
