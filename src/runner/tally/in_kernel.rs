//! Joins the counters of the kernel module's loop to a thread's own.

use super::{Kind, Tally, Totals};
use crate::sys::module;

impl Tally {
    /// Both count their intervals from the start of the trial, which has lasted `elapsed_ns`.
    pub fn absorb(&mut self, kernel: &module::Tally, elapsed_ns: u64) {
        self.advance_to(elapsed_ns);
        for (kind, stream) in
            [Kind::Read, Kind::Write, Kind::Flush].into_iter().zip(&kernel.streams)
        {
            self.totals[kind as usize].add(stream.totals);
            for (mark, intervals) in self.marks.iter_mut().zip(1..) {
                mark[kind as usize].add(kernel.totals_at(stream, intervals * self.interval_ns));
            }
            let latencies = &mut self.latencies[kind as usize];
            for (lowest_ns, count) in stream.latencies() {
                let _ = latencies.buckets.add(lowest_ns, count);
            }
            latencies.sum_ns += stream.sum_ns;
            latencies.max_ns = latencies.max_ns.max(stream.max_ns);
        }
    }
}

impl Totals {
    fn add(&mut self, more: module::Totals) {
        self.ios += more.ios;
        self.bytes += more.bytes;
    }
}
