//! Compares the records of separate invocations. `docs/verdicts.md` explains the method.

mod conditions;
mod findings;
mod matching;
mod ratio;

use serde::Serialize;
use serde_with::skip_serializing_none;

pub use conditions::Difference;
use matching::{Group, Member};

use super::compare::verdict;
use super::gate::{self, Cause, Figure, Gap, Outcome, counts};
use super::statistics::{DEFAULT_RISK, Mean};
use super::why;
use crate::plan::MetricKind;
use crate::record::{
    CostDifference, Estimate, Finding, Gate, LoadKind, Metric, Record, Status, Verdict, Workload,
};

/// Twelve identical invocations have ranged over a factor of 1.7. This much keeps nearly all such
/// pairs from failing a gate of 10%, which a halving still fails.
pub const DEFAULT_ALLOWANCE_SHARE: f64 = 0.5;

/// What was asked.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
pub struct DiffSettings {
    pub margin_share: f64,
    /// How far two lone records may differ by chance.
    pub allowance_share: f64,
    pub fail_on_share: Option<f64>,
    pub strict: bool,
    /// Those that the gate looks at, and that the intervals are corrected for.
    #[serde(serialize_with = "as_words")]
    pub metrics: Vec<MetricKind>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct Diff {
    pub settings: DiffSettings,
    pub differences: Vec<Difference>,
    /// The cases that both sides measured.
    pub cases: Vec<Matched>,
    pub comparisons: Vec<Change>,
    pub unmatched: Vec<UncomparedCase>,
    pub failed: Vec<UncomparedCase>,
    pub findings: Vec<Finding>,
    /// What a gate cannot judge.
    #[serde(skip)]
    pub gaps: Vec<Gap>,
    pub gate: Option<Gate>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct Matched {
    pub label: String,
    pub old_records: usize,
    pub new_records: usize,
    /// Whether there were too few records to show their spread, so that the allowance was added.
    pub has_allowance: bool,
    /// Whether the sides were measured in turns, and so are compared pair by pair.
    pub paired: bool,
    /// New less old, where both sides were made with `--why`.
    pub explanation: Option<CostDifference>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct Change {
    /// An index into the matched cases.
    pub case: usize,
    pub metric: Metric,
    /// The geometric mean of the records' means; for a count, their plain mean.
    pub old: f64,
    pub new: f64,
    /// New over old. The interval is widened for the number of comparisons.
    pub ratio: Estimate,
    pub verdict: Verdict,
    pub gate: Option<Gate>,
    /// When the gate is unsure, or without one the verdict: about how many more a side would settle it.
    pub more_records: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Old,
    New,
}

/// A case that took no part in the comparisons.
#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct UncomparedCase {
    pub side: Side,
    pub label: String,
    pub workloads: Vec<Workload>,
    pub rate: Option<String>,
    /// Why it failed, or why its counterpart has no figures.
    pub reason: Option<String>,
}

impl Side {
    pub fn name(self) -> &'static str {
        if self == Self::Old { "OLD" } else { "NEW" }
    }
}

/// With one block size, the CPU per GiB only restates the CPU per I/O.
fn restates_another(metric: Metric, all: &[Metric]) -> bool {
    metric == Metric::CpuSecondsPerGib && all.contains(&Metric::CpuNsPerIo)
}

impl Diff {
    /// Both sides must have been analysed.
    pub fn of(old: &[Record], new: &[Record], terms: DiffSettings) -> Self {
        let groups = matching::group(old, new);
        let matched: Vec<_> = groups.iter().filter(|group| group.is_matched()).collect();
        let comparisons = compare(&matched, &terms);
        let describe = |(index, group): (usize, &&Group)| {
            let is_of_cpu =
                |change: &&Change| change.case == index && change.metric.kind() == MetricKind::Cpu;
            let verdict =
                comparisons.iter().find(is_of_cpu).map_or(Verdict::Unsure, |cpu| cpu.verdict);
            let [old, new] =
                group.measured().map(|side| Vec::from_iter(side.iter().map(|one| one.case)));
            let explanation = why::between(&old, &new, verdict);
            let [old_records, new_records] = group.measured().map(|members| members.len());
            let has_allowance = ratio::needs_allowance(old_records, new_records);
            Matched {
                label: group.label.clone(),
                old_records,
                new_records,
                has_allowance,
                paired: group.pairs().is_some(),
                explanation,
            }
        };
        let lacking = matched.iter().enumerate().flat_map(|(index, group)| {
            let is_compared = |kind| {
                comparisons
                    .iter()
                    .any(|change| change.case == index && change.metric.kind() == kind)
            };
            let mut lacking = needed_kinds(group, &terms.metrics);
            lacking.retain(|kind| !is_compared(*kind));
            lacking
                .into_iter()
                .map(|kind| Gap { label: group.label.clone(), cause: Cause::NoFigure(kind) })
        });
        let mut diff = Self {
            gaps: groups.iter().filter_map(gap).chain(lacking).collect(),
            differences: conditions::differences(old, new, &matched),
            cases: matched.iter().enumerate().map(describe).collect(),
            comparisons,
            unmatched: groups.iter().filter_map(unmatched).collect(),
            failed: groups.iter().flat_map(failed).collect(),
            findings: conditions::cpu_method(&matched)
                .into_iter()
                .chain(findings::repeated(&matched))
                .collect(),
            gate: None,
            settings: terms,
        };
        diff.gate = diff.outcome().map(|outcome| outcome.gate());
        diff
    }

    /// The comparisons, less those that restate another.
    pub fn distinct(&self) -> impl Iterator<Item = &Change> {
        self.comparisons.chunk_by(|a, b| a.case == b.case).flat_map(|changes| {
            let all: Vec<_> = changes.iter().map(|change| change.metric).collect();
            changes.iter().filter(move |change| !restates_another(change.metric, &all))
        })
    }

    pub fn figure(&self, &Change { case, metric, ratio, gate, .. }: &Change) -> Figure<'_> {
        Figure { label: &self.cases[case].label, metric, ratio, gate }
    }

    pub fn outcome(&self) -> Option<Outcome<'_>> {
        let judged = self.distinct().filter(|change| change.gate.is_some());
        Some(Outcome {
            limit_share: self.settings.fail_on_share?,
            is_strict: self.settings.strict,
            figures: judged.map(|change| self.figure(change)).collect(),
            gaps: self.gaps.clone(),
        })
    }
}

/// Why a case cannot be judged at all. One that only the new side has is no loss.
fn gap(group: &Group) -> Option<Gap> {
    let [old, new] = [Side::Old, Side::New].map(|side| {
        let members = group.members.iter().filter(|member| member.side == side);
        Vec::from_iter(members.map(|member| member.case))
    });
    let [old_measured, new_measured] = group.measured();
    // A survey skips the rows that a machine cannot do, and no one asked for those.
    let is_asked = |member: &Member| member.side == Side::New && !member.record.is_survey();
    let cause = if new
        .iter()
        .any(|case| gate::has_failed(case, if old.is_empty() { &new } else { &old }))
    {
        Cause::Failed
    } else if new_measured.is_empty() {
        (!old_measured.is_empty() || group.members.iter().any(is_asked))
            .then_some(Cause::NotMeasured)?
    } else if old_measured.is_empty() {
        old.iter().any(|case| case.status == Status::Failed).then_some(Cause::BaselineFailed)?
    } else {
        let has_failed = |member: &Member| gate::has_failed(member.case, &new);
        old_measured.iter().any(has_failed).then_some(Cause::BaselineFailed)?
    };
    Some(Gap { label: group.label.clone(), cause })
}

/// Those of the `chosen` that the case must have figures for. Few requests give no tail.
fn needed_kinds(group: &Group, chosen: &[MetricKind]) -> Vec<MetricKind> {
    let metrics = ratio::metrics(group);
    let is_needed = |kind: &MetricKind| {
        let is_of_kind =
            |&metric: &Metric| metric.kind() == *kind && !counts::is_optional(metric, chosen);
        *kind != MetricKind::P99 && metrics.iter().any(is_of_kind)
    };
    chosen.iter().copied().filter(is_needed).collect()
}

/// The old side's mean count and the new side's, if the metric is a count.
fn counts_of(group: &Group, metric: Metric) -> Option<[f64; 2]> {
    let [old, new] = group.measured().map(|members| {
        let each = members.iter().map(|member| counts::of(member.case, metric));
        each.collect::<Option<Vec<_>>>().map(|each| Mean::of(each).value)
    });
    old.zip(new).map(Into::into)
}

/// How many more records of the new side it takes for a slowdown that comes and goes to show. One
/// run of a command is one chance of that, while a workload's trial holds many requests.
fn records_short_of_a_pass(group: &Group) -> Option<u32> {
    let [_, new] = group.measured();
    let runs: usize = new.iter().map(|member| member.case.measured().len()).sum();
    let needed = (gate::MIN_ROUNDS_TO_PASS * new.len()).div_ceil(runs.max(1));
    (new[0].record.load() == LoadKind::Command && needed > new.len())
        .then(|| (needed - new.len()) as u32)
}

fn compare(matched: &[&Group], terms: &DiffSettings) -> Vec<Change> {
    let is_chosen = |metric: Metric| terms.metrics.contains(&metric.kind());
    let is_optional = |metric| counts::is_optional(metric, &terms.metrics);
    let samples = matched.iter().map(|group| {
        let mut samples = ratio::samples(group);
        samples.retain(|&ratio::Sample { metric, .. }| {
            !counts::METRICS.contains(&metric)
                || (is_chosen(metric) && !is_optional(metric))
                || counts_of(group, metric).is_some_and(|both| counts::differ(metric, both))
        });
        samples
    });
    let samples: Vec<_> = samples.collect();
    let chosen = samples.iter().map(|samples| {
        let all: Vec<_> = samples.iter().map(|sample| sample.metric).collect();
        all.iter().filter(|&&metric| is_chosen(metric) && !restates_another(metric, &all)).count()
    });
    // Bonferroni's correction.
    let risk = DEFAULT_RISK / chosen.sum::<usize>().max(1) as f64;
    let change = |case: usize, sample: &ratio::Sample| {
        let (metric, log_ratio) = (sample.metric, sample.log_ratio(terms.allowance_share, risk));
        let ratio = log_ratio.ratio(risk);
        let [old, new] = counts_of(matched[case], metric).unwrap_or(sample.means());
        let limit = terms.fail_on_share.filter(|_| is_chosen(metric));
        let gate_of = |ratio| limit.map(|share| gate::of_ratio(metric, ratio, share));
        let settles = |ratio| match gate_of(ratio) {
            Some(gate) => gate != Gate::Unsure,
            None => verdict(ratio, terms.margin_share) != Verdict::Unsure,
        };
        let more_records = (!settles(ratio)).then(|| sample.more_records(log_ratio, risk, settles));
        let (gate, more_records) = match (gate_of(ratio), records_short_of_a_pass(matched[case])) {
            (Some(Gate::Pass | Gate::Unsure), _) if is_optional(metric) => (None, None),
            (Some(Gate::Pass), Some(more)) => (Some(Gate::Unsure), Some(more)),
            (gate, _) => (gate, more_records),
        };
        let verdict = verdict(ratio, terms.margin_share);
        Change { case, metric, old, new, ratio, verdict, gate, more_records }
    };
    let by_case = samples.iter().enumerate();
    by_case.flat_map(|(case, samples)| samples.iter().map(move |s| change(case, s))).collect()
}

fn stray(group: &Group, member: &Member, reason: Option<String>) -> UncomparedCase {
    let (workloads, rate) = (member.case.workloads.clone(), member.case.rate.clone());
    UncomparedCase { side: member.side, label: group.label.clone(), workloads, rate, reason }
}

fn unmatched(group: &Group) -> Option<UncomparedCase> {
    let member = group.members.iter().find(|member| member.is_measured() && !group.is_matched())?;
    let counterpart = group.members.iter().find(|other| other.side != member.side);
    let reason = counterpart.map(|Member { case, .. }| match (&case.reason, case.status) {
        (_, Status::Failed) => "it failed".to_owned(),
        (reason, _) => reason.clone().unwrap_or_else(|| "it did not run".to_owned()),
    });
    Some(stray(group, member, reason))
}

fn failed(group: &Group) -> Vec<UncomparedCase> {
    let first_on = |side| {
        let mut members = group.members.iter();
        members.find(|member| member.side == side && member.case.status == Status::Failed)
    };
    let failures = [Side::Old, Side::New].into_iter().filter_map(first_on);
    failures.map(|member| stray(group, member, member.case.reason.clone())).collect()
}

fn as_words<S: serde::Serializer>(kinds: &[MetricKind], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(kinds.iter().map(|kind| kind.word()))
}

#[cfg(test)]
mod tests;
