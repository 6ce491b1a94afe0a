//! Joins the counters of the kernel module's loop to a thread's own.

use super::{Intervals, ThreadStats};
use crate::runner::RequestKind;
use crate::sys::module;

impl ThreadStats {
    /// Both count their intervals from the start of the trial, which has lasted `elapsed_ns`.
    pub fn add_from_kernel(&self, kernel: &module::Tally, elapsed_ns: u64) {
        self.advance_to(elapsed_ns);
        let Intervals { marks, length_ns } = &mut *self.intervals();
        let kinds = [RequestKind::Read, RequestKind::Write, RequestKind::Flush];
        for (kind, stream) in kinds.into_iter().zip(&kernel.streams) {
            self.ios[kind as usize].add(stream.totals.ios);
            self.bytes[kind as usize].add(stream.totals.bytes);
            for (mark, intervals) in marks.iter_mut().zip(1..) {
                let more = kernel.totals_at(stream, intervals * *length_ns);
                mark[kind as usize].ios += more.ios;
                mark[kind as usize].bytes += more.bytes;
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
