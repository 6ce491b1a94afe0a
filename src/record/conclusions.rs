//! What is concluded from several cases, or from a case and a question. A case is named by its
//! index in the record's `cases`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::{Estimate, Metric};

/// One figure on two sides, and what their ratio shows.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Contrast {
    pub metric: Metric,
    /// The baseline's mean.
    pub old: f64,
    pub new: f64,
    /// The ratio is new over old. Its interval is widened for the number of comparisons.
    pub ratio: Estimate,
    pub verdict: Verdict,
    /// It is present if the figure was held against `--fail-on`.
    pub gate: Option<Gate>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Comparison {
    pub baseline: usize,
    pub other: usize,
    /// The option in which the two cases differ, if there is only one.
    pub setting: Option<String>,
    /// The named stream that is compared, if not the whole case.
    pub job: Option<String>,
    #[serde(flatten)]
    pub contrast: Contrast,
}

/// Cases that do the same work, in the order of one figure with the best first.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Ranking {
    pub metric: Metric,
    /// The named stream that is ranked, if not the whole case.
    pub job: Option<String>,
    /// The best case, and those that cannot be told from it.
    pub leaders: Vec<usize>,
    pub behind: Vec<usize>,
    /// The factor by which a sole leader beat the next case, if the two were compared.
    pub lead: Option<Estimate>,
    /// Whether there are several leaders, and they were shown to lie within the margin.
    pub are_the_same: bool,
}

/// How much faster a tape drive wrote zeros than random data.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Compression {
    pub ratio: f64,
    pub compresses: bool,
}

/// The gravest result comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    Pass,
    Unsure,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Higher,
    Lower,
    /// The whole interval lies within the margin.
    Same,
    Unsure,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Explanation {
    pub baseline: usize,
    pub other: usize,
    #[serde(flatten)]
    pub difference: CostDifference,
}

/// This is the other's toll less the baseline's. The lists leave out what sampling could explain.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CostDifference {
    pub per: WorkUnit,
    /// It is absent if a side has no sampled toll. Only the calls are compared then.
    pub more_ns: Option<f64>,
    pub activities: Vec<Growth>,
    /// Each function counts only the time in itself.
    pub functions: Vec<Growth>,
    pub calls: Vec<CallChange>,
    /// The kinds of wait whose time differs much, the largest change first.
    pub waits: Vec<Growth>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkUnit {
    Io,
    Mib,
    Run,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Growth {
    pub name: String,
    pub more_ns: f64,
}

/// How often two commands make a system call in a run.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CallChange {
    pub name: String,
    pub baseline_count: f64,
    pub other_count: f64,
}

/// One `--require` condition, held against one case.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Judgement {
    pub condition: String,
    pub case: usize,
    pub metric: Metric,
    /// It is absent when the case has no such figure.
    pub value: Option<f64>,
    pub met: bool,
    /// Whether the threshold lies inside the figure's interval.
    pub close: bool,
}

/// An extrapolation: the cores that a case would need at another speed.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Projection {
    pub rate: String,
    pub case: usize,
    pub cores: Estimate,
    pub differences: Vec<ProjectedDifference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ProjectedDifference {
    pub baseline: usize,
    /// The cores beyond what the baseline would need. It is negative if the case needs fewer.
    pub more_cores: Estimate,
}

/// The toll of one I/O as a fixed cost plus a cost for each byte, fitted over block sizes.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CostModel {
    pub cases: Vec<usize>,
    pub ns_per_io: f64,
    pub ns_per_byte: f64,
    /// The most that the fit misses any case by. It is absent with two sizes, which any line fits.
    pub worst_error_share: Option<f64>,
}

/// Paced cases that differ only in their offered rate. Their p99 counts from the due time.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LoadCurve {
    /// The lightest load comes first.
    pub cases: Vec<usize>,
    /// From this load on, p99 is at least twice that of `quickest`, or the pace is not kept.
    pub turn: Option<usize>,
    /// The case with the lowest p99 before the turn.
    pub quickest: Option<usize>,
    /// Whether `turn` fell short of its offered rate.
    pub overloaded: bool,
    /// Whether the intervals on the p99 of `turn` and of `quickest` lie apart.
    pub clear: bool,
}

/// One workload through every entry point of a target.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Layers {
    pub steps: Vec<LayerStep>,
    /// It is absent with fewer than two direct paths to go by.
    pub conclusion: Option<Bottleneck>,
    /// The fastest of the direct paths.
    pub fastest: Option<usize>,
    /// The slowest of the direct paths.
    pub slowest: Option<usize>,
    /// The direct path with the least CPU for each I/O.
    pub cheapest: Option<usize>,
    /// What ordinary direct I/O spends on each layer, where the kernel module's rows tell.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<LayerShare>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Bottleneck {
    DeviceBound,
    HostBound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum KernelLayer {
    File,
    SystemCall,
    Block,
    Driver,
}

/// The parts add up to the cost of ordinary direct I/O. Noise can make a small one negative.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LayerShare {
    pub name: KernelLayer,
    pub cpu_ns_per_io: Estimate,
}

/// What changes from one case to the next one down.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LayerStep {
    pub above: usize,
    pub below: usize,
    /// The cost of the lower case less that of the upper one.
    pub cpu_ns_per_io: Option<Estimate>,
    pub median_latency_ns: Option<f64>,
}

impl Contrast {
    /// The share by which the new side is worse. It is negative if that side is better.
    pub fn loss(self) -> f64 {
        self.metric.loss(self.ratio.mean)
    }

    pub fn is_clear(self) -> bool {
        matches!(self.verdict, Verdict::Higher | Verdict::Lower)
    }

    /// Whether the new side is clearly worse.
    pub fn is_worse(self) -> bool {
        self.is_clear() && self.loss() > 0.0
    }
}
