//! What is concluded from several cases, or from a case and a question. A case is named by its
//! index in the record's `cases`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::{Better, Estimate, Metric};

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Comparison {
    pub baseline: usize,
    pub other: usize,
    /// The one option in which the two differ.
    pub setting: String,
    /// The named stream that is compared, if not the whole case.
    pub job: Option<String>,
    pub metric: Metric,
    /// Other over baseline. The interval is widened for the number of comparisons.
    pub ratio: Estimate,
    pub verdict: Verdict,
    /// When unsure: about how many more trials would settle it.
    pub more_trials: Option<u32>,
}

/// The gravest last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    Pass,
    Unsure,
    Fail,
}

/// One figure of one case, held against `--fail-on`.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct GateCheck {
    pub baseline: usize,
    pub other: usize,
    pub metric: Metric,
    /// The other's mean over the baseline's. Absent if either lacks the figure.
    pub ratio: Option<Estimate>,
    pub gate: Gate,
    /// When unsure: about how many more rounds would settle it. Absent too near the limit.
    pub more_rounds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Higher,
    Lower,
    /// Shown to lie within the margin.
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

/// The other's toll less the baseline's. The lists leave out what sampling could explain.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CostDifference {
    pub per: WorkUnit,
    pub more_ns: f64,
    pub activities: Vec<Growth>,
    /// By the time in each function itself.
    pub functions: Vec<Growth>,
    pub calls: Vec<CallChange>,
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

/// Something that may make a figure mislead.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Finding {
    pub code: String,
    pub cases: Vec<usize>,
    /// The figures behind the message, with units in their names.
    pub evidence: BTreeMap<String, serde_json::Value>,
    pub message: String,
    pub advice: String,
}

/// One `--require` condition, held against one case.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Judgement {
    pub condition: String,
    pub case: usize,
    /// Absent when the case has no such figure.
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
    /// Beyond what the baseline would need; negative when fewer.
    pub more_cores: Estimate,
}

/// The toll of one I/O as a fixed cost plus a cost for each byte, fitted over block sizes.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CostModel {
    pub cases: Vec<usize>,
    pub ns_per_io: f64,
    pub ns_per_byte: f64,
    /// The most that the fit misses any case by. Absent with two sizes, which any line fits.
    pub worst_error_share: Option<f64>,
}

/// Paced cases that differ only in their offered rate. Their p99 counts from the due time.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LoadCurve {
    /// The lightest load first.
    pub cases: Vec<usize>,
    /// From this load on, p99 is at least twice that of `quickest`, or the pace is not kept.
    pub turn: Option<usize>,
    /// The lowest p99 before the turn.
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
    /// `device-bound` or `host-bound`; absent with fewer than two direct paths to go by.
    pub conclusion: Option<String>,
    /// Of the direct paths.
    pub fastest: Option<usize>,
    pub slowest: Option<usize>,
    pub cheapest: Option<usize>,
    /// What ordinary direct I/O spends on each layer, where the kernel module's rows tell.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<LayerShare>,
}

/// The parts add up to the cost of ordinary direct I/O. Noise can make a small one negative.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LayerShare {
    /// `file`, `system-call`, `block` or `driver`.
    pub name: &'static str,
    pub cpu_ns_per_io: Estimate,
}

/// What changes from one case to the next one down.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LayerStep {
    pub above: usize,
    pub below: usize,
    /// Below less above.
    pub cpu_ns_per_io: Option<Estimate>,
    pub median_latency_ns: Option<f64>,
}

impl Metric {
    pub fn is_worse_when(self) -> Verdict {
        if self.better() == Better::Higher { Verdict::Lower } else { Verdict::Higher }
    }

    pub fn ratio_at(self, loss_share: f64) -> f64 {
        if self.better() == Better::Higher { 1.0 - loss_share } else { 1.0 + loss_share }
    }
}
