//! One thread's counters of how its queue was driven.

use crate::record::{DepthCounts, WorkloadCounters};
use crate::runner::RequestKind;
use crate::runner::relaxed_u64::RelaxedU64;
use crate::runner::stats::Latencies;

type Classes = [RelaxedU64; 7];

pub struct QueueStats {
    in_flight: Classes,
    submitted: Classes,
    reaped: Classes,
    /// Reads and writes each have a latency until the kernel had taken them, and one from then on.
    split: Option<[[Latencies; 2]; 2]>,
}

impl QueueStats {
    pub fn new(splits_latency: bool) -> Self {
        let (in_flight, submitted, reaped) = Default::default();
        let split = splits_latency.then(|| [(); 2].map(|()| [(); 2].map(|()| Latencies::new())));
        Self { in_flight, submitted, reaped, split }
    }

    /// The queue grew from one depth to another in one call.
    #[inline]
    pub fn add_submitted(&self, from: usize, to: usize) {
        (from + 1..=to).for_each(|depth| self.in_flight[depth.ilog2().min(6) as usize].add(1));
        self.submitted[class_of(to - from)].add(1);
    }

    #[inline]
    pub fn add_reaped(&self, requests: usize) {
        self.reaped[class_of(requests)].add(1);
    }

    #[inline]
    pub fn add_split(&self, kind: RequestKind, submission_ns: u64, completion_ns: u64) {
        if let Some([submission, completion]) =
            self.split.as_ref().and_then(|split| split.get(kind as usize))
        {
            submission.add(submission_ns);
            completion.add(completion_ns);
        }
    }

    pub fn add_to(&self, counters: &mut WorkloadCounters) {
        let counts = |classes: &Classes| classes.each_ref().map(RelaxedU64::get);
        counters.depths = Some(DepthCounts {
            in_flight: counts(&self.in_flight),
            submitted: counts(&self.submitted),
            reaped: counts(&self.reaped),
        });
        let streams = [&mut counters.read, &mut counters.write].into_iter();
        for (stream, [submission, completion]) in streams.zip(self.split.iter().flatten()) {
            let Some(stream) = stream else { continue };
            stream.submission_latency = submission.histogram();
            stream.completion_latency = completion.histogram();
        }
    }
}

#[inline]
fn class_of(requests: usize) -> usize {
    if requests == 0 { 0 } else { (requests.max(4) - 1).ilog2().min(6) as usize }
}
