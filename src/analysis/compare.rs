//! Compares the cases that differ in one setting, round by round, so that drift cancels.

use std::collections::{BTreeMap, BTreeSet};

use super::bill::Bill;
use super::cpu_summary::gibibytes;
use super::io_summary::{FLUSHES, TRANSFERS, histogram};
use super::statistics::{DEFAULT_RISK, Mean, per};
use crate::record::{Case, Comparison, Estimate, Metric, Record, Status, Trial, Verdict};

/// Stopping when the intervals look tight favours those that are tight by luck. Halving the risk
/// more than pays for that, as the simulations in the tests show.
const RISK_WHEN_STOPPING_EARLY: f64 = DEFAULT_RISK / 2.0;
const MAX_TRIALS_ADVISED: u32 = 10_000;

/// Cases that differ in `setting` alone, the baseline first.
pub struct Family<'a> {
    pub setting: &'a str,
    pub cases: Vec<usize>,
}

pub fn families(record: &Record) -> Vec<Family<'_>> {
    let settings: BTreeSet<&str> =
        record.cases.iter().flat_map(|case| case.variant.keys()).map(String::as_str).collect();
    let mut families = Vec::new();
    let is_compared = |setting: &&str| !record.is_survey() || ["mode", "pages"].contains(setting);
    for setting in settings.into_iter().filter(is_compared) {
        let mut by_rest = BTreeMap::<Vec<_>, Vec<usize>>::new();
        // A survey's row that leaves the pages to their default names none.
        let has_setting = |case: &Case| {
            case.variant.contains_key(setting) || (setting == "pages" && !case.variant.is_empty())
        };
        for (index, case, _) in record.summarised().filter(|(_, case, _)| has_setting(case)) {
            let rest = case.variant.iter().filter(|(other, _)| *other != setting).collect();
            by_rest.entry(rest).or_default().push(index);
        }
        // Each layer is held against the one above it.
        let by_rest = by_rest.into_values().flat_map(|cases| match setting {
            "layer" => cases.windows(2).map(<[usize]>::to_vec).collect(),
            _ => vec![cases],
        });
        families
            .extend(by_rest.filter(|cases| cases.len() > 1).map(|cases| Family { setting, cases }));
    }
    families.sort_by(|a, b| a.cases.cmp(&b.cases));
    families
}

pub fn compare(record: &Record, bills: &[Option<Bill>]) -> Vec<Comparison> {
    let side = |index: usize| {
        let case = &record.cases[index];
        // A map with bad sectors still has its figures.
        let is_sound = case.status != Status::Failed || case.map.is_some();
        if is_sound { Some((case, bills[index].as_ref()?)) } else { None }
    };
    let mut tests = Vec::new();
    for Family { setting, cases } in families(record) {
        for &other in &cases[1..] {
            let Some((first, second)) = side(cases[0]).zip(side(other)) else { continue };
            // The kernel may have had no huge pages to give.
            if setting == "pages" && first.0.pages() == second.0.pages() {
                continue;
            }
            let tested = |metric| {
                Some((cases[0], other, setting, metric, log_ratio(first, second, metric)?))
            };
            tests.extend(metrics(first.0, second.0).into_iter().filter_map(tested));
        }
    }
    // Bonferroni's correction. With one block size, the two CPU metrics are one and the same test.
    let count = tests.iter().filter(|(.., metric, _)| *metric != Metric::CpuNsPerIo).count();
    let stops_early = record.settings.precision_share.is_some();
    let overall_risk = if stops_early { RISK_WHEN_STOPPING_EARLY } else { DEFAULT_RISK };
    let (risk, margin) = (overall_risk / count.max(1) as f64, record.settings.margin());
    let comparison = |(baseline, other, setting, metric, log_ratio): (_, _, &str, _, Mean)| {
        let ratio = log_ratio.ratio(risk);
        let verdict = verdict(ratio, margin);
        let is_unsure = verdict == Verdict::Unsure;
        let more_trials = if is_unsure { more_trials(log_ratio, risk, margin) } else { None };
        let setting = setting.to_owned();
        Comparison { baseline, other, setting, metric, ratio, verdict, more_trials }
    };
    tests.into_iter().map(comparison).collect()
}

fn metrics(first: &Case, second: &Case) -> Vec<Metric> {
    let block_bytes = |case: &Case| case.workloads.first().map(|workload| workload.block_bytes);
    let mut metrics = vec![Metric::BytesPerSecond, Metric::CpuSecondsPerGib];
    metrics.extend((block_bytes(first) == block_bytes(second)).then_some(Metric::CpuNsPerIo));
    metrics.push(Metric::LatencyP99Ns);
    metrics.extend((first.flushes_often() && second.flushes_often()).then_some(Metric::FlushP99Ns));
    metrics
}

/// A case's value in each round, and the relative error that all those values share.
pub fn by_round(case: &Case, bill: &Bill, metric: Metric) -> (BTreeMap<u32, f64>, f64) {
    let value = |trial: &Trial, cores: f64| match metric {
        Metric::BytesPerSecond => Some(trial.bytes_per_second()),
        Metric::CpuNsPerIo => per(cores * 1e9, trial.iops()),
        Metric::CpuSecondsPerGib => per(cores * trial.wall_seconds, gibibytes(trial)),
        Metric::LatencyP99Ns => histogram(trial, TRANSFERS).quantile_ns(0.99),
        Metric::FlushP99Ns => histogram(trial, FLUSHES).quantile_ns(0.99),
    };
    let values = case.measured().into_iter().zip(&bill.cores).filter_map(|(trial, &cores)| {
        Some((trial.round, value(trial, cores).filter(|value| *value > 0.0 && value.is_finite())?))
    });
    let is_cpu = matches!(metric, Metric::CpuNsPerIo | Metric::CpuSecondsPerGib);
    let shared_error = per(bill.background_error_cores, Mean::of(bill.cores.iter().copied()).value);
    (values.collect(), if is_cpu { shared_error.unwrap_or(0.0) } else { 0.0 })
}

fn log_ratio(baseline: (&Case, &Bill), other: (&Case, &Bill), metric: Metric) -> Option<Mean> {
    let (baseline, baseline_error) = by_round(baseline.0, baseline.1, metric);
    let (other, other_error) = by_round(other.0, other.1, metric);
    let paired =
        other.iter().filter_map(|(round, value)| Some((value / baseline.get(round)?).ln()));
    let paired: Vec<_> = paired.collect();
    (!paired.is_empty()).then(|| Mean::of(paired).widened(baseline_error.hypot(other_error)))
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

/// Supposes that further trials keep to the mean and the spread seen so far.
fn more_trials(log_ratio: Mean, risk: f64, margin: f64) -> Option<u32> {
    let count = Some(log_ratio.freedom + 1.0).filter(|count| *count > 1.0)?;
    let settles = |more: &u32| {
        let standard_error = log_ratio.standard_error * (count / (count + f64::from(*more))).sqrt();
        let then =
            Mean { standard_error, freedom: log_ratio.freedom + f64::from(*more), ..log_ratio };
        verdict(then.ratio(risk), margin) != Verdict::Unsure
    };
    let mut tries = std::iter::successors(Some(1), |more| Some(more + 1 + more / 10));
    let more = tries.find(|more| *more >= MAX_TRIALS_ADVISED || settles(more))?;
    Some(more.min(MAX_TRIALS_ADVISED))
}

/// The widest interval on a rate or a CPU cost, or on a ratio of them, as a share of its mean.
/// `None` while some interval is unknown.
pub fn widest_margin(record: &Record) -> Option<f64> {
    let mut estimates = Vec::new();
    for (.., summary) in record.summarised() {
        estimates.push(summary.overall.bytes_per_second);
        estimates.extend(summary.cpu.ns_per_io);
    }
    let counts = |metric| matches!(metric, Metric::BytesPerSecond | Metric::CpuSecondsPerGib);
    estimates.extend(record.comparisons.iter().filter(|c| counts(c.metric)).map(|c| c.ratio));
    estimates.iter().try_fold(0.0, |widest: f64, one| Some(widest.max(one.relative_margin()?)))
}

#[cfg(test)]
mod tests;
