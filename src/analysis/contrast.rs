//! The one way in which two sides are compared: a ratio, its interval, and a verdict.

use super::paired::Pairs;
use super::statistics::Mean;
use crate::plan::{Bytes, MetricKind};
use crate::record::{AnalysedCase, Contrast, Estimate, Metric, Verdict};

/// Says how the interval of a ratio is found.
pub enum Interval<'a> {
    /// Student's interval for this mean of logarithms. It holds for a number of samples that was
    /// fixed in advance.
    Student(Mean),
    /// A confidence sequence, which holds even if the rounds were stopped because of it.
    Sequential(&'a Pairs),
}

/// `risk` is the chance that the interval misses, and `margin_share` is that of `--margin`.
pub fn contrast(
    metric: Metric,
    [old, new]: [f64; 2],
    interval: Interval,
    risk: f64,
    margin_share: f64,
) -> Contrast {
    let ratio = match interval {
        Interval::Student(log_ratio) => log_ratio.ratio(risk),
        Interval::Sequential(pairs) => pairs.sequential(risk),
    };
    Contrast { metric, old, new, ratio, verdict: verdict(ratio, margin_share), gate: None }
}

/// A difference that is real but inside the margin is still `same`: it would change no decision.
pub fn verdict(ratio: Estimate, margin: f64) -> Verdict {
    match ratio.interval() {
        Some((low, high)) if low >= 1.0 / (1.0 + margin) && high <= 1.0 + margin => Verdict::Same,
        Some((low, _)) if low > 1.0 => Verdict::Higher,
        Some((_, high)) if high < 1.0 => Verdict::Lower,
        _ => Verdict::Unsure,
    }
}

/// The metrics in which two cases of one kind can be compared.
pub fn metrics(cases: [&AnalysedCase; 2]) -> impl Iterator<Item = Metric> + use<> {
    let has_flush_times = cases.iter().all(|case| case.flushes_often());
    let all = cases[0].load.judged_metrics().iter().copied();
    all.filter(move |metric| *metric != Metric::FlushP99Ns || has_flush_times)
}

/// Whether the figure is counted rather than timed.
pub fn is_count(metric: Metric) -> bool {
    matches!(metric.kind(), Some(MetricKind::Flushes | MetricKind::Written))
}

/// The mean count of a run on each side. It is `None` if the metric is no count, or a case lacks it.
pub fn counts(metric: Metric, sides: [&[&AnalysedCase]; 2]) -> Option<[f64; 2]> {
    let mean = |cases: &[&AnalysedCase]| {
        let each = cases.iter().map(|case| Some(metric.of(case.summary.as_ref()?)?.mean));
        Some(Mean::of(each.collect::<Option<Vec<_>>>()?).value)
    };
    Some([mean(sides[0])?, mean(sides[1])?]).filter(|_| is_count(metric))
}

/// Whether two counts differ by more than a filesystem's own journal adds to a run.
pub fn counts_differ(metric: Metric, [old, new]: [f64; 2]) -> bool {
    let noise = if metric == Metric::Flushes { 2.0 } else { Bytes::kib(64).0 as f64 };
    (old - new).abs() > noise
}

/// Whether a count comes out so nearly alike each time that chance plays no part.
pub fn count_repeats(metric: Metric, logarithm: Mean) -> bool {
    const MAX_DEVIATION: f64 = 0.05;
    is_count(metric) && logarithm.freedom >= 2.0 && logarithm.deviation() <= MAX_DEVIATION
}
