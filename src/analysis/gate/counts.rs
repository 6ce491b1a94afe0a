//! The rules for what is counted and not timed: a command's flushes, and the bytes that it writes.

use crate::analysis::statistics::Mean;
use crate::plan::{Bytes, MetricKind};
use crate::record::{Case, Metric};

pub const METRICS: [Metric; 2] = [Metric::Flushes, Metric::WrittenBytes];
/// What a gate on commands looks at by default.
pub const USUAL_FOR_COMMANDS: [MetricKind; 4] =
    [MetricKind::Rate, MetricKind::Cpu, MetricKind::Flushes, MetricKind::Written];

/// The mean of one run.
pub fn of(case: &Case, metric: Metric) -> Option<f64> {
    let run = &case.summary.as_ref()?.run;
    let count = match metric {
        Metric::Flushes => run.flushes_per_run,
        Metric::WrittenBytes => run.written_bytes_per_run,
        _ => None,
    };
    count.map(|count| count.mean)
}

/// Many a storage has no counts, and other programs' flushes can swamp them. So among the usual
/// metrics a count may fail a gate, but it never holds one up.
pub fn is_optional(metric: Metric, chosen: &[MetricKind]) -> bool {
    METRICS.contains(&metric) && USUAL_FOR_COMMANDS.iter().all(|kind| chosen.contains(kind))
}

/// By more than a filesystem's own journal adds to a run, or leaves out of it.
pub fn differ(metric: Metric, counts: [f64; 2]) -> bool {
    let noise = if metric == Metric::Flushes { 2.0 } else { Bytes::kib(64).0 as f64 };
    (counts[0] - counts[1]).abs() > noise
}

/// Whether a count comes out so nearly alike each time that chance plays no part.
pub fn repeats(metric: Metric, logarithm: Mean) -> bool {
    const MAX_DEVIATION: f64 = 0.05;
    METRICS.contains(&metric) && logarithm.freedom >= 2.0 && logarithm.deviation() <= MAX_DEVIATION
}
