//! Whether any case is worse than the first by more than a limit. `docs/verdicts.md` has the method.

pub mod counts;
mod outcome;
#[cfg(test)]
mod tests;

pub use outcome::{Cause, Figure, Gap, Outcome, has_failed};

use super::bill::{Bill, is_next_to_idle};
use super::compare::{contests, metrics};
use super::paired::LogRatios;
use super::statistics::{DEFAULT_RISK, Mean, per};
use crate::plan::MetricKind;
use crate::record::{Case, Estimate, Gate, GateCheck, LoadKind, Metric, Record, Status};

/// A slowdown that comes in one run of five shows within so many, more than 19 times in 20.
pub const MIN_ROUNDS_TO_PASS: usize = 15;
/// A figure that needs more rounds than this is as good as at the limit.
const MAX_ROUNDS_ADVISED: f64 = 10_000.0;
/// The toll is known no more closely. The CPU of a light load doubles with the mere state of the
/// core that it wakes, and a limit far below this would never be decided.
const RESOLUTION_CORES: f64 = 0.01;
/// A command that uses less CPU than this does little but load and wait.
const MAX_WAITING_CPU_SECONDS: f64 = 0.01;

pub fn of_ratio(metric: Metric, ratio: Estimate, limit_share: f64) -> Gate {
    match metric.losses(ratio) {
        Some((least, _)) if least > limit_share => Gate::Fail,
        Some((_, most)) if most <= limit_share => Gate::Pass,
        _ => Gate::Unsure,
    }
}

/// Each case after the baseline that it is held against.
fn pairs(record: &Record) -> Vec<[usize; 2]> {
    let of_contest =
        |cases: Vec<usize>| Vec::from_iter(cases[1..].iter().map(|&other| [cases[0], other]));
    contests(record).into_iter().flat_map(of_contest).collect()
}

pub fn checks(record: &Record, bills: &[Option<Bill>]) -> Vec<GateCheck> {
    let Some(limit_share) = record.settings.fail_on_share else { return Vec::new() };
    let chosen: Vec<MetricKind> =
        record.settings.metrics.iter().flat_map(|word| word.parse()).collect();
    let mut tests = Vec::new();
    for pair in pairs(record) {
        if pair.iter().any(|&case| record.cases[case].status == Status::Failed) {
            continue;
        }
        for metric in chosen_metrics(record, pair, &chosen) {
            let ratios = LogRatios::of(record, bills, pair, metric, None);
            let is_idle = |ratios: &LogRatios| only_wait(record, pair, ratios);
            if metric != Metric::CpuSeconds
                || !chosen.contains(&MetricKind::Rate)
                || !ratios.as_ref().is_some_and(is_idle)
            {
                tests.push((pair, metric, ratios));
            }
        }
    }
    let risk = DEFAULT_RISK / tests.len().max(1) as f64;
    let check = |([baseline, other], metric, ratios): ([usize; 2], Metric, Option<LogRatios>)| {
        let (ratio, gate, more_rounds) = (None, Gate::Unsure, None);
        let blank = GateCheck { baseline, other, metric, ratio, gate, more_rounds };
        let Some(ratios) = ratios else { return blank };
        let is_exact = counts::repeats(metric, ratios.mean());
        let ratio = if is_exact { ratios.mean().ratio(risk) } else { ratios.sequential(risk) };
        let bill = bills[baseline].as_ref().filter(|_| metric.kind() == MetricKind::Cpu);
        let cores = bill.map(|bill| Mean::of(bill.cores.iter().copied()).value);
        let resolution_share = cores.and_then(|cores| per(RESOLUTION_CORES, cores));
        let rounds = ratios.values.len();
        let (gate, more_rounds) = judge(metric, ratio, rounds, limit_share, resolution_share);
        GateCheck { ratio: Some(ratio), gate, more_rounds, ..blank }
    };
    let matters =
        |check: &GateCheck| check.gate == Gate::Fail || !counts::is_optional(check.metric, &chosen);
    tests.into_iter().map(check).filter(matters).collect()
}

fn chosen_metrics(record: &Record, pair: [usize; 2], chosen: &[MetricKind]) -> Vec<Metric> {
    let [first, second] = pair.map(|case| &record.cases[case]);
    let mut all = metrics(first, second);
    // With blocks, the CPU per I/O only restates the CPU per GiB.
    all.retain(|metric| *metric != Metric::CpuNsPerIo || first.load == LoadKind::Files);
    all.extend(counts::METRICS.into_iter().filter(|&metric| {
        let both = counts::of(first, metric).zip(counts::of(second, metric));
        !counts::is_optional(metric, chosen)
            || both.is_some_and(|both| counts::differ(metric, both.into()))
    }));
    all.retain(|metric| chosen.contains(&metric.kind()));
    all
}

/// The whole bill counts, since a command may wait for a daemon that works for it.
fn only_wait(record: &Record, pair: [usize; 2], cpu_seconds: &LogRatios) -> bool {
    let is_idle = |case: &Case| case.measured().iter().all(|trial| is_next_to_idle(case, trial));
    cpu_seconds.means().iter().all(|seconds| *seconds < MAX_WAITING_CPU_SECONDS)
        && pair.iter().all(|&case| is_idle(&record.cases[case]))
}

/// The verdict, and for an unsure one about how many more rounds would settle it. A doubt that is
/// smaller than `resolution_share` does not hold up an estimate that lies within the limit.
fn judge(
    metric: Metric,
    ratio: Estimate,
    rounds: usize,
    limit_share: f64,
    resolution_share: Option<f64>,
) -> (Gate, Option<u32>) {
    let is_within = metric.loss(ratio.mean) <= limit_share;
    let limit_share = limit_share.max(resolution_share.filter(|_| is_within).unwrap_or(0.0));
    match of_ratio(metric, ratio, limit_share) {
        Gate::Pass if rounds < MIN_ROUNDS_TO_PASS => {
            (Gate::Unsure, Some((MIN_ROUNDS_TO_PASS - rounds) as u32))
        }
        Gate::Unsure => (Gate::Unsure, more_rounds(rounds, ratio, metric.ratio_at(limit_share))),
        gate => (gate, None),
    }
}

/// Supposes that further rounds keep to the ratio and the spread seen so far.
fn more_rounds(rounds: usize, ratio: Estimate, limit_ratio: f64) -> Option<u32> {
    let needed = match ratio.interval() {
        Some((low, high)) if rounds >= MIN_ROUNDS_TO_PASS => {
            let nearer_end = if ratio.mean < limit_ratio { high } else { low };
            let excess = (nearer_end / ratio.mean).ln() / (limit_ratio / ratio.mean).ln();
            rounds as f64 * excess.powi(2)
        }
        // The first intervals are far wider than their noise alone would make them.
        _ => 2.0 * rounds.max(MIN_ROUNDS_TO_PASS) as f64,
    };
    (needed <= MAX_ROUNDS_ADVISED).then(|| (needed - rounds as f64).ceil().max(1.0) as u32)
}

/// Whether more rounds could change nothing.
pub fn is_decided(record: &Record) -> bool {
    let has_broken = |one: Outcome| one.gaps.iter().any(|gap| gap.cause == Cause::BaselineFailed);
    record.gate == Some(Gate::Fail)
        || record.gate_checks.iter().all(|check| check.gate == Gate::Pass)
        || outcome(record).is_some_and(has_broken)
}

pub fn overall(record: &Record) -> Option<Gate> {
    outcome(record).map(|outcome| outcome.gate())
}

/// Of a record that has its checks, if it has a gate.
pub fn outcome(record: &Record) -> Option<Outcome<'_>> {
    let limit_share = record.settings.fail_on_share?;
    let gap = |case: usize, cause| Gap { label: record.cases[case].label.clone(), cause };
    let pairs = pairs(record);
    let gap_of_case = |index: usize| {
        let case = &record.cases[index];
        let has_failed_against =
            |rival: usize| has_failed(case, std::slice::from_ref(&&record.cases[rival]));
        let mut pairs = pairs.iter();
        let cause = if pairs.clone().any(|&[own, other]| own == index && has_failed_against(other))
        {
            Cause::BaselineFailed
        } else if case.status == Status::Failed
            || pairs.any(|&[baseline, own]| own == index && has_failed_against(baseline))
        {
            Cause::Failed
        } else {
            case.summary.is_none().then_some(Cause::NotMeasured)?
        };
        Some(gap(index, cause))
    };
    let mut gaps: Vec<_> = (0..record.cases.len()).filter_map(gap_of_case).collect();
    let mut figures = Vec::new();
    for &GateCheck { other, metric, ratio, gate, .. } in &record.gate_checks {
        let label = &record.cases[other].label;
        match ratio {
            Some(ratio) => figures.push(Figure { label, metric, ratio, gate: Some(gate) }),
            None => gaps.push(gap(other, Cause::NoFigure(metric.kind()))),
        }
    }
    Some(Outcome { limit_share, is_strict: record.settings.strict, figures, gaps })
}
