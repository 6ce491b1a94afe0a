//! Chooses the cases to compare, and gives each pair its verdicts.

use std::collections::{BTreeMap, BTreeSet};

use super::bill::Bill;
use super::paired::LogRatios;
use super::statistics::{DEFAULT_RISK, Mean};
use crate::plan::compare::COMMAND_SETTING;
use crate::plan::{JOB_SETTING, MetricKind};
use crate::record::{Case, Comparison, Estimate, LoadKind, Metric, Record, Verdict};

pub const RATE_SETTING: &str = "rate";
/// Stopping when the intervals look tight favours those that are tight by luck. Halving the risk
/// more than pays for that, as the simulations in the tests show.
const RISK_WHEN_STOPPING_EARLY: f64 = DEFAULT_RISK / 2.0;

/// Cases that differ in `setting` alone, the baseline first.
pub struct Family<'a> {
    pub setting: &'a str,
    pub cases: Vec<usize>,
}

pub fn families(record: &Record) -> Vec<Family<'_>> {
    let settings: BTreeSet<&str> =
        record.cases.iter().flat_map(|case| case.variant.keys()).map(String::as_str).collect();
    let mut families = Vec::new();
    let is_compared = |setting: &&str| match *setting {
        JOB_SETTING => false,
        "op" if record.load() == LoadKind::Files => false,
        _ => !record.is_survey() || ["mode", "pages"].contains(setting),
    };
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

/// The cases that stand for one another, each group's baseline first: the targets or the commands
/// at the same settings, or failing those all the cases.
pub fn contests(record: &Record) -> Vec<Vec<usize>> {
    let families = families(record).into_iter();
    let rivals = families.filter(|family| [COMMAND_SETTING, "target"].contains(&family.setting));
    let mut contests: Vec<_> = rivals.map(|family| family.cases).collect();
    if contests.is_empty() {
        contests.push(record.summarised().map(|(index, ..)| index).collect());
    }
    contests.retain(|cases| cases.len() > 1);
    contests
}

/// Of a contest between commands, the fastest first.
pub fn fastest_two(record: &Record, contest: &[usize]) -> [usize; 2] {
    let log_seconds = |case: usize| {
        Mean::of(record.cases[case].measured().iter().map(|trial| trial.wall_seconds.ln())).value
    };
    let mut cases: Vec<_> = contest.iter().map(|&case| (log_seconds(case), case)).collect();
    cases.sort_by(|a, b| a.0.total_cmp(&b.0));
    [cases[0].1, cases[1].1]
}

/// Each with the setting in which its two differ.
fn pairs(record: &Record) -> Vec<([usize; 2], &str)> {
    let with_first =
        |cases: &[usize]| Vec::from_iter(cases[1..].iter().map(|&other| [cases[0], other]));
    let mut pairs = Vec::new();
    if record.load() == LoadKind::Command {
        for contest in contests(record) {
            let leaders =
                Some(fastest_two(record, &contest)).filter(|two| !two.contains(&contest[0]));
            pairs.extend(
                with_first(&contest).into_iter().chain(leaders).map(|pair| (pair, COMMAND_SETTING)),
            );
        }
        return pairs;
    }
    for Family { setting, cases } in families(record) {
        // The kernel may have had no huge pages to give.
        let differs = |[a, b]: &[usize; 2]| {
            setting != "pages" || record.cases[*a].pages() != record.cases[*b].pages()
        };
        pairs.extend(with_first(&cases).into_iter().filter(differs).map(|pair| (pair, setting)));
    }
    pairs
}

pub fn compare(record: &Record, bills: &[Option<Bill>]) -> Vec<Comparison> {
    let mut tests = Vec::new();
    for (pair, setting) in pairs(record) {
        let [first, second] = pair.map(|case| &record.cases[case]);
        let whole = metrics(first, second).into_iter().map(|metric| (None, metric));
        let tested = |(job, metric)| {
            Some((pair, setting, job, metric, LogRatios::of(record, bills, pair, metric, job)?))
        };
        tests.extend(whole.chain(job_metrics(first)).filter_map(tested));
    }
    // Bonferroni's correction. With one block size, the two CPU metrics are one and the same test.
    let is_distinct = |pair: [usize; 2], metric| {
        metric != Metric::CpuNsPerIo || record.cases[pair[0]].load == LoadKind::Files
    };
    let count = tests.iter().filter(|(pair, _, _, metric, _)| is_distinct(*pair, *metric)).count();
    let stops_early = record.settings.precision_share.is_some();
    let overall_risk = if stops_early { RISK_WHEN_STOPPING_EARLY } else { DEFAULT_RISK };
    let (risk, margin) = (overall_risk / count.max(1) as f64, record.settings.margin());
    let is_gated = record.settings.fail_on_share.is_some();
    let comparison = |([baseline, other], setting, job, metric, ratios): (
        [usize; 2],
        &str,
        Option<&str>,
        _,
        LogRatios,
    )| {
        let ratio = if is_gated { ratios.sequential(risk) } else { ratios.mean().ratio(risk) };
        let settles = |ratio| verdict(ratio, margin) != Verdict::Unsure;
        let more_trials = if settles(ratio) || is_gated {
            None
        } else {
            ratios.mean().more_samples(ratios.by_round.len(), risk, settles)
        };
        let (setting, verdict) = (setting.to_owned(), verdict(ratio, margin));
        Comparison {
            baseline,
            other,
            setting,
            job: job.map(str::to_owned),
            metric,
            ratio,
            verdict,
            more_trials,
        }
    };
    tests.into_iter().map(comparison).collect()
}

/// Where several named streams share a case, each is compared too.
fn job_metrics(case: &Case) -> Vec<(Option<&str>, Metric)> {
    let jobs = Some(case.jobs()).filter(|jobs| jobs.len() > 1).unwrap_or_default();
    let of_job = |(name, indexes): (_, Vec<usize>)| {
        let tail = if case.workloads[indexes[0]].commits() {
            Metric::FlushP99Ns
        } else {
            Metric::LatencyP99Ns
        };
        [Metric::BytesPerSecond, tail].map(|metric| (Some(name), metric))
    };
    jobs.into_iter().flat_map(of_job).collect()
}

pub fn metrics(first: &Case, second: &Case) -> Vec<Metric> {
    if !first.load.is_own() {
        return vec![Metric::WallSeconds, Metric::CpuSeconds];
    } else if first.load == LoadKind::Files {
        return vec![Metric::Iops, Metric::CpuNsPerIo, Metric::LatencyP99Ns];
    }
    let block_bytes = |case: &Case| case.workloads.first().map(|workload| workload.block_bytes);
    let mut metrics = vec![Metric::BytesPerSecond, Metric::CpuSecondsPerGib];
    metrics.extend((block_bytes(first) == block_bytes(second)).then_some(Metric::CpuNsPerIo));
    metrics.push(Metric::LatencyP99Ns);
    metrics.extend((first.flushes_often() && second.flushes_often()).then_some(Metric::FlushP99Ns));
    metrics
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

/// The widest interval on a rate or a CPU cost, or on a ratio of them, as a share of its mean.
/// `None` while some interval is unknown.
pub fn widest_margin(record: &Record) -> Option<f64> {
    let mut estimates = Vec::new();
    for (.., summary) in record.summarised() {
        estimates.push(summary.run.seconds_per_run.unwrap_or(summary.overall.bytes_per_second));
        estimates.extend(summary.cpu.seconds_per_run.or(summary.cpu.ns_per_io));
    }
    let counts = |metric: Metric| metric.kind() != MetricKind::P99 && metric != Metric::CpuNsPerIo;
    estimates.extend(record.comparisons.iter().filter(|c| counts(c.metric)).map(|c| c.ratio));
    estimates.iter().try_fold(0.0, |widest: f64, one| Some(widest.max(one.relative_margin()?)))
}

#[cfg(test)]
mod tests;
