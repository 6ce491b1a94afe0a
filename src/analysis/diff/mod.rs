//! Compares the records of separate invocations. `docs/verdicts.md` explains the method.

mod conditions;
mod findings;
mod matching;
mod ratio;

use itertools::Itertools;
use serde::Serialize;
use serde_with::skip_serializing_none;

pub use conditions::Difference;
use matching::{Group, Member};

use super::contrast::{Interval, contrast, counts, counts_differ, is_count};
use super::gate::{self, Cause, Gap, LabelledContrast, Outcome, is_chosen, is_required};
use super::statistics::DEFAULT_RISK;
use super::why;
use crate::plan::MetricKind;
use crate::record::{
    Analysed, AnalysedCase, Contrast, CostDifference, Finding, Gate, LoadKind, Metric, Status,
    Workload,
};

/// Twelve identical invocations have ranged over a factor of 1.7. This much keeps nearly all such
/// pairs from failing a gate of 10%, which a halving still fails.
pub const DEFAULT_ALLOWANCE_SHARE: f64 = 0.5;

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
pub struct DiffSettings {
    pub margin_share: f64,
    /// How far two lone records may differ by chance.
    pub allowance_share: f64,
    pub fail_on_share: Option<f64>,
    pub strict: bool,
    /// The gate looks at these metrics, and the intervals are corrected for them.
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
    /// The cases and figures that a gate cannot judge.
    #[serde(skip)]
    pub gaps: Vec<Gap>,
    pub gate: Option<Gate>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct Matched {
    pub label: String,
    pub load: LoadKind,
    pub old_records: usize,
    pub new_records: usize,
    /// Whether there were too few records to show their spread, so that the allowance was added.
    pub has_allowance: bool,
    /// Whether the sides were measured in turns, and so are compared pair by pair.
    pub paired: bool,
    /// The new toll less the old one, where both sides were made with `--why`.
    pub explanation: Option<CostDifference>,
}

#[derive(Debug, Serialize)]
pub struct Change {
    /// An index into the matched cases.
    pub case: usize,
    /// Its sides are the geometric means of the records' means, or for a count their plain means.
    #[serde(flatten)]
    pub contrast: Contrast,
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

impl Diff {
    pub fn of(old: &[Analysed], new: &[Analysed], terms: DiffSettings) -> Self {
        let groups = matching::group(old, new);
        let matched: Vec<_> = groups.iter().filter(|group| group.is_matched()).collect();
        let comparisons = compare(&matched, &terms);
        let (mut cases, mut gaps) = (Vec::new(), groups.iter().filter_map(gap).collect_vec());
        for (index, group) in matched.iter().enumerate() {
            let own = comparisons.iter().filter(|change| change.case == index);
            let contrasts = own.map(|change| change.contrast).collect_vec();
            let [old, new] = measured_cases(group);
            // Few requests give no tail, which is no fault of the case.
            let is_lacking = |&metric: &Metric| {
                is_required(metric, &terms.metrics)
                    && metric.kind() != Some(MetricKind::P99)
                    && contrasts.iter().all(|one| one.metric != metric)
            };
            let (label, load) = (&group.label, old[0].load);
            let lacking = ratio::metrics(group).into_iter().filter(is_lacking);
            let gap = |metric| Gap { label: label.clone(), cause: Cause::NoFigure(metric, load) };
            gaps.extend(lacking.map(gap));
            let cpu = contrasts.iter().find(|one| one.metric.is_cpu());
            cases.push(Matched {
                label: label.clone(),
                load,
                old_records: old.len(),
                new_records: new.len(),
                has_allowance: ratio::needs_allowance(old.len(), new.len()),
                paired: group.pairs().is_some(),
                explanation: why::between(&old, &new, cpu.copied()),
            });
        }
        let mut diff = Self {
            gaps,
            differences: conditions::differences(old, new, &matched),
            cases,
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

    pub fn contrasts(&self) -> Vec<LabelledContrast<'_>> {
        let labelled = |&Change { case, contrast }: &Change| {
            let Matched { label, load, .. } = &self.cases[case];
            LabelledContrast { label, baseline: None, load: *load, contrast }
        };
        self.comparisons.iter().map(labelled).collect()
    }

    pub fn outcome(&self) -> Option<Outcome<'_>> {
        let judged = self.contrasts().into_iter().filter(|one| one.contrast.gate.is_some());
        Some(Outcome {
            limit_share: self.settings.fail_on_share?,
            is_strict: self.settings.strict,
            contrasts: judged.collect(),
            gaps: self.gaps.clone(),
        })
    }
}

fn measured_cases<'a>(group: &Group<'a>) -> [Vec<&'a AnalysedCase<'a>>; 2] {
    group.measured().map(|side| side.iter().map(|member| member.case).collect())
}

/// Says why a case cannot be judged at all. A case that only the new side has is no loss.
fn gap(group: &Group) -> Option<Gap> {
    let [old, new] = [Side::Old, Side::New].map(|side| {
        let members = group.members.iter().filter(|member| member.side == side);
        Vec::from_iter(members.map(|member| member.case.raw))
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

fn compare(matched: &[&Group], terms: &DiffSettings) -> Vec<Change> {
    let mut tests = Vec::new();
    for (case, group) in matched.iter().enumerate() {
        let [old, new] = measured_cases(group);
        // One run of a command is one chance for a slowdown that comes and goes to show, while a
        // workload's trial holds many requests.
        let chances = match new[0].load {
            LoadKind::Command => new.iter().map(|case| case.runs().len()).sum(),
            _ => usize::MAX,
        };
        for sample in ratio::samples(group) {
            let (metric, counts) = (sample.metric, counts(sample.metric, [&old, &new]));
            let differs = counts.is_some_and(|both| counts_differ(metric, both));
            if !is_count(metric) || differs || is_required(metric, &terms.metrics) {
                tests.push((case, counts.unwrap_or(sample.means()), sample, chances));
            }
        }
    }
    // Sharing the risk among the chosen tests is Bonferroni's correction.
    let chosen = tests.iter().filter(|(_, _, sample, _)| is_chosen(sample.metric, &terms.metrics));
    let risk = DEFAULT_RISK / chosen.count().max(1) as f64;
    let change = |(case, means, sample, chances): (_, _, ratio::Sample, _)| {
        let (metric, log_ratio) = (sample.metric, sample.log_ratio(terms.allowance_share, risk));
        let found = contrast(metric, means, Interval::Student(log_ratio), risk, terms.margin_share);
        let limit_share = terms.fail_on_share.filter(|_| is_chosen(metric, &terms.metrics));
        let gate = limit_share.map(|limit| gate::judge(metric, found.ratio, chances, limit, None));
        let gate = gate.filter(|gate| *gate == Gate::Fail || is_required(metric, &terms.metrics));
        Change { case, contrast: Contrast { gate, ..found } }
    };
    tests.into_iter().map(change).collect()
}

fn uncompared(group: &Group, member: &Member, reason: Option<String>) -> UncomparedCase {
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
    Some(uncompared(group, member, reason))
}

fn failed(group: &Group) -> Vec<UncomparedCase> {
    let first_on = |side| {
        let mut members = group.members.iter();
        members.find(|member| member.side == side && member.case.status == Status::Failed)
    };
    let failures = [Side::Old, Side::New].into_iter().filter_map(first_on);
    failures.map(|member| uncompared(group, member, member.case.reason.clone())).collect()
}

fn as_words<S: serde::Serializer>(kinds: &[MetricKind], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(kinds.iter().map(|kind| kind.word()))
}

#[cfg(test)]
mod tests;
