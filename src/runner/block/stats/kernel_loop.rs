//! Joins the counters of the kernel module's loop to a thread's own.

use super::{Intervals, ThreadStats, Totals};
use crate::runner::RequestKind;
use crate::sys::module;

impl ThreadStats {
    /// Both count their intervals from the start of the trial, which has lasted `elapsed_ns`.
    pub fn absorb(&self, kernel: &module::Tally, elapsed_ns: u64) {
        self.advance_to(elapsed_ns);
        let Intervals { marks, length_ns } = &mut *self.intervals();
        for (kind, stream) in [RequestKind::Read, RequestKind::Write, RequestKind::Flush]
            .into_iter()
            .zip(&kernel.streams)
        {
            self.ios[kind as usize].add(stream.totals.ios);
            self.bytes[kind as usize].add(stream.totals.bytes);
            for (mark, intervals) in marks.iter_mut().zip(1..) {
                mark[kind as usize].add(kernel.totals_at(stream, intervals * *length_ns));
            }
            let latencies = &self.latencies[kind as usize];
            for (lowest_ns, count) in stream.latencies() {
                latencies.bucket(lowest_ns).add(count);
            }
            latencies.sum_ns.add(stream.sum_ns);
            latencies.max_ns.raise_to(stream.max_ns);
        }
    }
}

impl Totals {
    fn add(&mut self, more: module::Totals) {
        self.ios += more.ios;
        self.bytes += more.bytes;
    }
}
