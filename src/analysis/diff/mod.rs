//! Compares the records of separate invocations. `docs/diff.md` explains the method.

mod conditions;
mod matching;
mod ratio;

use serde::Serialize;
use serde_with::skip_serializing_none;

pub use conditions::Difference;
use matching::{Group, Member};

use super::compare::verdict;
use super::statistics::DEFAULT_RISK;
use crate::plan::MetricKind;
use crate::record::{Estimate, Finding, Metric, Record, Status, Verdict, Workload};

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
    /// Those that the gate looks at.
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
    pub gate: Option<Gate>,
}

#[derive(Debug, Serialize)]
pub struct Matched {
    pub label: String,
    pub old_records: usize,
    pub new_records: usize,
    /// Whether there were too few records to show their spread, so that the allowance was added.
    pub has_allowance: bool,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct Change {
    /// An index into the matched cases.
    pub case: usize,
    pub metric: Measure,
    /// Geometric means.
    pub old: f64,
    pub new: f64,
    /// New over old. The interval is widened for the number of comparisons.
    pub ratio: Estimate,
    pub verdict: Verdict,
    pub gate: Option<Gate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// These two are for one run of a watched command, which may move more or fewer bytes.
    WallSeconds,
    CpuSeconds,
    #[serde(untagged)]
    Usual(Metric),
}

/// The gravest last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    Pass,
    Unsure,
    Fail,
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

impl Measure {
    pub fn kind(self) -> MetricKind {
        match self {
            Self::WallSeconds | Self::Usual(Metric::BytesPerSecond) => MetricKind::Rate,
            Self::CpuSeconds | Self::Usual(Metric::CpuNsPerIo | Metric::CpuSecondsPerGib) => {
                MetricKind::Cpu
            }
            Self::Usual(Metric::LatencyP99Ns | Metric::FlushP99Ns) => MetricKind::P99,
        }
    }

    pub fn is_worse_when(self) -> Verdict {
        if self == Self::Usual(Metric::BytesPerSecond) { Verdict::Lower } else { Verdict::Higher }
    }

    /// With one block size, the CPU per GiB only restates the CPU per I/O.
    fn restates_another(self, measures: &[Self]) -> bool {
        self == Self::Usual(Metric::CpuSecondsPerGib)
            && measures.contains(&Self::Usual(Metric::CpuNsPerIo))
    }
}

impl Diff {
    /// Both sides must have been analysed.
    pub fn of(old: &[Record], new: &[Record], terms: DiffSettings) -> Self {
        let groups = matching::group(old, new);
        let matched: Vec<_> = groups.iter().filter(|group| group.is_matched()).collect();
        let describe = |group: &&Group| {
            let [old_records, new_records] = group.measured().map(|members| members.len());
            let has_allowance = ratio::needs_allowance(old_records, new_records);
            Matched { label: group.label.clone(), old_records, new_records, has_allowance }
        };
        let mut diff = Self {
            differences: conditions::differences(old, new, &matched),
            cases: matched.iter().map(describe).collect(),
            comparisons: compare(&matched, &terms),
            unmatched: groups.iter().filter_map(unmatched).collect(),
            failed: groups.iter().flat_map(failed).collect(),
            findings: conditions::cpu_method(&matched).into_iter().collect(),
            gate: None,
            settings: terms,
        };
        diff.gate = diff.settings.fail_on_share.map(|_| diff.overall_gate());
        diff
    }

    /// The comparisons, less those that restate another.
    pub fn distinct(&self) -> impl Iterator<Item = &Change> {
        self.comparisons.chunk_by(|a, b| a.case == b.case).flat_map(|changes| {
            let measures: Vec<_> = changes.iter().map(|change| change.metric).collect();
            changes.iter().filter(move |change| !change.metric.restates_another(&measures))
        })
    }

    pub fn failed_in_new(&self) -> impl Iterator<Item = &UncomparedCase> {
        self.failed.iter().filter(|stray| stray.side == Side::New)
    }

    /// The cases that the new side meant to measure again, and did not.
    pub fn lost(&self) -> impl Iterator<Item = &UncomparedCase> {
        self.unmatched.iter().filter(|stray| stray.side == Side::Old && stray.reason.is_some())
    }

    fn overall_gate(&self) -> Gate {
        let compared = self.comparisons.iter().filter_map(|change| change.gate).max();
        let lost = self.lost().map(|_| Gate::Unsure);
        let failed = self.failed_in_new().map(|_| Gate::Fail);
        lost.chain(failed).fold(compared.unwrap_or(Gate::Unsure), Gate::max)
    }
}

fn compare(matched: &[&Group], terms: &DiffSettings) -> Vec<Change> {
    let samples: Vec<_> = matched.iter().map(|group| ratio::samples(group)).collect();
    let distinct = samples.iter().map(|samples| {
        let measures: Vec<_> = samples.iter().map(|sample| sample.measure).collect();
        measures.iter().filter(|measure| !measure.restates_another(&measures)).count()
    });
    // Bonferroni's correction.
    let risk = DEFAULT_RISK / distinct.sum::<usize>().max(1) as f64;
    let change = |case, sample: &ratio::Sample| {
        let (metric, ratio) = (sample.measure, sample.ratio(terms.allowance_share, risk));
        let [old, new] = sample.means();
        let limit = if terms.metrics.contains(&metric.kind()) { terms.fail_on_share } else { None };
        let gate = limit.map(|share| gate(metric, ratio, share));
        Change { case, metric, old, new, ratio, verdict: verdict(ratio, terms.margin_share), gate }
    };
    let by_case = samples.iter().enumerate();
    by_case.flat_map(|(case, samples)| samples.iter().map(move |s| change(case, s))).collect()
}

fn gate(measure: Measure, ratio: Estimate, limit_share: f64) -> Gate {
    let Some((low, high)) = ratio.interval() else { return Gate::Unsure };
    let (least_loss, most_loss) = match measure.is_worse_when() {
        Verdict::Lower => (1.0 - high, 1.0 - low),
        _ => (low - 1.0, high - 1.0),
    };
    if least_loss > limit_share {
        Gate::Fail
    } else if most_loss > limit_share {
        Gate::Unsure
    } else {
        Gate::Pass
    }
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
