//! Says how closely the figures of a record are known.

use crate::plan::MetricKind;
use crate::record::Analysed;

/// The widest interval on a rate or a CPU cost, or on a ratio of them, as a share of its mean.
/// It is `None` while some interval is unknown.
pub fn widest_margin(record: &Analysed) -> Option<f64> {
    let mut estimates = Vec::new();
    for (.., summary) in record.summarised() {
        estimates.push(summary.run.seconds_per_run.unwrap_or(summary.overall.bytes_per_second));
        estimates.extend(summary.cpu.seconds_per_run.or(summary.cpu.ns_per_io));
    }
    let contrasts = record.comparisons.iter().map(|one| one.contrast);
    let means = contrasts.filter(|one| one.metric.kind() != Some(MetricKind::P99));
    estimates.extend(means.map(|one| one.ratio));
    estimates.iter().try_fold(0.0, |widest: f64, one| Some(widest.max(one.relative_margin()?)))
}
