//! Samples a thread's rates in windows of a fixed length, however long it runs. The series cannot
//! serve for that, as its intervals grow.

use std::time::Duration;

use crate::record::{RateSamples, WorkloadCounters};
use crate::runner::RequestKind;
use crate::runner::stats::ThreadStats;

pub struct RateSampler {
    /// The first window samples the bytes, and the second the requests.
    windows: [Window; 2],
    /// Empty windows are left out for a workload whose directions take turns.
    skips_empty: bool,
}

struct Window {
    length_ns: u64,
    end_ns: u64,
    /// Reads, writes and trims each have their total when the window began, and the samples before
    /// it.
    kinds: [(u64, RateSamples); 3],
}

impl RateSampler {
    pub fn new(lengths: [Duration; 2], skips_empty: bool) -> Self {
        let window = |length: Duration| {
            let length_ns = length.as_nanos() as u64;
            Window { length_ns, end_ns: length_ns, kinds: Default::default() }
        };
        Self { windows: lengths.map(window), skips_empty }
    }

    /// Closes the windows that have ended by `elapsed_ns`.
    pub fn advance_to(&mut self, elapsed_ns: u64, stats: &ThreadStats) {
        for (window, of_bytes) in self.windows.iter_mut().zip([true, false]) {
            while window.end_ns <= elapsed_ns {
                for ((earlier, samples), kind) in window.kinds.iter_mut().zip(RequestKind::ALL) {
                    let totals = stats.totals(kind);
                    let total = if of_bytes { totals.bytes } else { totals.ios };
                    let amount = total - std::mem::replace(earlier, total);
                    if amount > 0 || !self.skips_empty {
                        samples
                            .add(&RateSamples::only(amount as f64 * 1e9 / window.length_ns as f64));
                    }
                }
                window.end_ns += window.length_ns;
            }
        }
    }

    pub fn add_to(&self, counters: &mut WorkloadCounters) {
        let streams = [&mut counters.read, &mut counters.write, &mut counters.trim];
        for (index, stream) in streams.into_iter().enumerate() {
            let samples = self.windows.each_ref().map(|window| window.kinds[index].1);
            stream.iter_mut().for_each(|stream| stream.rate_samples = Some(samples));
        }
    }
}
