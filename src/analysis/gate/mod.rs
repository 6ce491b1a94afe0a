//! Whether any case is worse than the first by more than a limit. `docs/verdicts.md` has the method.

mod outcome;
#[cfg(test)]
mod tests;

use itertools::Itertools;
pub use outcome::{Cause, Gap, LabelledContrast, Outcome, has_failed};

use super::bill::{Bill, is_next_to_idle};
use super::compare::{against_first, answer};
use super::contrast::{counts, counts_differ, is_count, metrics};
use super::families::rivals;
use super::paired::{Pairs, Question};
use super::statistics::{DEFAULT_RISK, Mean, per};
use crate::plan::MetricKind;
use crate::record::{
    Analysed, AnalysedCase, Better, Comparison, Contrast, Estimate, Gate, Metric, Status,
};

/// A slowdown that comes in one run of five shows within this many, more than 19 times in 20.
pub const MIN_ROUNDS_TO_PASS: usize = 15;
/// A gate on commands looks at these by default.
pub const USUAL_FOR_COMMANDS: [MetricKind; 4] =
    [MetricKind::Rate, MetricKind::Cpu, MetricKind::Flushes, MetricKind::Written];
/// The toll is known no more closely. The CPU of a light load doubles with the mere state of the
/// core that it wakes, and a limit far below this would never be decided.
const RESOLUTION_CORES: f64 = 0.01;

/// Holds a ratio against the limit. A doubt that is smaller than `resolution_share` does not hold
/// up an estimate that lies within the limit.
pub fn judge(
    metric: Metric,
    ratio: Estimate,
    rounds: usize,
    limit_share: f64,
    resolution_share: Option<f64>,
) -> Gate {
    let is_within = metric.loss(ratio.mean) <= limit_share;
    let limit_share = limit_share.max(resolution_share.filter(|_| is_within).unwrap_or(0.0));
    match metric.losses(ratio) {
        Some((least, _)) if least > limit_share => Gate::Fail,
        Some((_, most)) if most <= limit_share && rounds >= MIN_ROUNDS_TO_PASS => Gate::Pass,
        _ => Gate::Unsure,
    }
}

pub fn is_chosen(metric: Metric, chosen: &[MetricKind]) -> bool {
    metric.kind().is_some_and(|kind| chosen.contains(&kind))
}

/// Some storage has no counts, and other programs' flushes can swamp them. So among the usual
/// metrics a count may fail a gate, but it never holds one up.
pub fn is_required(metric: Metric, chosen: &[MetricKind]) -> bool {
    let is_usual = USUAL_FOR_COMMANDS.iter().all(|kind| chosen.contains(kind));
    is_chosen(metric, chosen) && !(is_count(metric) && is_usual)
}

fn chosen(record: &Analysed) -> Vec<MetricKind> {
    record.settings.metrics.iter().flat_map(|word| word.parse()).collect()
}

fn pairs(record: &Analysed) -> Vec<[usize; 2]> {
    rivals(record).iter().flat_map(|cases| against_first(cases)).collect()
}

fn questions(record: &Analysed, chosen: &[MetricKind]) -> Vec<Question<'static>> {
    let mut questions = Vec::new();
    for pair in pairs(record) {
        let cases @ [old, new] = pair.map(|case| &record.cases[case]);
        let differs = |metric| {
            counts(metric, [&[old], &[new]]).is_some_and(|both| counts_differ(metric, both))
        };
        let is_judged = |&metric: &Metric| match metric {
            Metric::CpuSeconds if chosen.contains(&MetricKind::Rate) && only_wait(cases) => false,
            _ => is_required(metric, chosen) || (is_chosen(metric, chosen) && differs(metric)),
        };
        if cases.iter().all(|case| case.status != Status::Failed) {
            let judged = metrics(cases).filter(is_judged);
            questions.extend(judged.map(|metric| Question { pair, job: None, metric }));
        }
    }
    questions
}

/// Whether both commands do little but load and wait. The whole bill counts, since a command may
/// wait for a daemon that works for it.
fn only_wait(cases: [&AnalysedCase; 2]) -> bool {
    const MAX_CPU_SECONDS: f64 = 0.01;
    cases.iter().all(|case| {
        case.figure(Metric::CpuSeconds, None).is_some_and(|cpu| cpu.mean < MAX_CPU_SECONDS)
            && case.measured().iter().all(|trial| is_next_to_idle(case, trial))
    })
}

pub fn checks(record: &Analysed, bills: &[Option<Bill>]) -> Vec<Comparison> {
    let Some(limit_share) = record.settings.fail_on_share else { return Vec::new() };
    let chosen = chosen(record);
    let questions = questions(record, &chosen);
    let risk = DEFAULT_RISK / questions.len().max(1) as f64;
    let check = |question: Question| {
        let pairs = Pairs::of(record, bills, question)?;
        let mut check = answer(record, question, &pairs, risk);
        let Contrast { metric, ratio, .. } = check.contrast;
        let bill = bills[check.baseline].as_ref().filter(|_| metric.is_cpu());
        let cores = bill.map(|bill| Mean::of(bill.cores.iter().copied()).value);
        let resolution_share = cores.and_then(|cores| per(RESOLUTION_CORES, cores));
        let gate = judge(metric, ratio, pairs.values.len(), limit_share, resolution_share);
        check.contrast.gate = Some(gate);
        (gate == Gate::Fail || is_required(metric, &chosen)).then_some(check)
    };
    questions.into_iter().filter_map(check).collect()
}

/// Gathers the checks of a record, if it has a gate, and what could not be checked.
pub fn outcome<'a>(record: &'a Analysed) -> Option<Outcome<'a>> {
    let limit_share = record.settings.fail_on_share?;
    let (pairs, chosen) = (pairs(record), chosen(record));
    let gap = |case: usize, cause| Gap { label: record.cases[case].label.clone(), cause };
    let gap_of_case = |(index, case): (usize, &AnalysedCase)| {
        let fails_as = |side: usize| {
            let own = pairs.iter().filter(|pair| pair[side] == index);
            own.map(|pair| &record.cases[pair[1 - side]]).any(|rival| has_failed(case, &[rival]))
        };
        let cause = if fails_as(0) {
            Cause::BaselineFailed
        } else if case.status == Status::Failed || fails_as(1) {
            Cause::Failed
        } else {
            case.summary.is_none().then_some(Cause::NotMeasured)?
        };
        Some(gap(index, cause))
    };
    let mut gaps = record.cases.iter().enumerate().filter_map(gap_of_case).collect_vec();
    for Question { pair, metric, .. } in questions(record, &chosen) {
        let mut of_pair = record.gate_checks.iter().filter(|one| [one.baseline, one.other] == pair);
        if is_required(metric, &chosen) && !of_pair.any(|one| one.contrast.metric == metric) {
            gaps.push(gap(pair[1], Cause::NoFigure(metric, record.load())));
        }
    }
    let contrasts = record.gate_checks.iter().map(|check| LabelledContrast {
        label: &record.cases[check.other].label,
        baseline: Some(&record.cases[check.baseline].label),
        load: record.load(),
        contrast: check.contrast,
    });
    let is_strict = record.settings.strict;
    Some(Outcome { limit_share, is_strict, contrasts: contrasts.collect(), gaps })
}

/// Whether more rounds could change nothing.
pub fn is_decided(record: &Analysed) -> bool {
    outcome(record).is_none_or(|outcome| {
        let causes = || outcome.gaps.iter().map(|gap| gap.cause);
        let all_pass = outcome.contrasts.iter().all(|one| one.contrast.gate == Some(Gate::Pass))
            && !causes().any(|cause| matches!(cause, Cause::NoFigure(..)));
        all_pass || outcome.gate() == Gate::Fail || causes().contains(&Cause::BaselineFailed)
    })
}

/// Estimates the budget that would settle the unsure checks, if further rounds keep to the ratios
/// and the spread seen so far. It is `None` where an estimate is as good as at the limit.
pub fn budget_seconds_to_settle(record: &Analysed) -> Option<f64> {
    const MAX_FACTOR: f64 = 50.0;
    let limit_share = record.settings.fail_on_share?;
    let rounds = f64::from(record.summarised().map(|(.., summary)| summary.trials).max()?);
    let factor = |Contrast { metric, ratio, .. }| match ratio.interval() {
        Some((low, high)) if rounds >= MIN_ROUNDS_TO_PASS as f64 => {
            let sign = if metric.better() == Better::Higher { -1.0 } else { 1.0 };
            let limit = 1.0 + sign * limit_share;
            let nearer_end = if ratio.mean < limit { high } else { low };
            ((nearer_end / ratio.mean).ln() / (limit / ratio.mean).ln()).powi(2)
        }
        // The first intervals are far wider than their noise alone would make them.
        _ => 2.0 * (MIN_ROUNDS_TO_PASS as f64 / rounds).max(1.0),
    };
    let contrasts = record.gate_checks.iter().map(|check| check.contrast);
    let unsure = contrasts.filter(|contrast| contrast.gate == Some(Gate::Unsure));
    let factor = unsure.map(factor).reduce(f64::max).filter(|factor| *factor <= MAX_FACTOR)?;
    Some((record.background.last()?.start_seconds * factor / 10.0).ceil() * 10.0)
}
