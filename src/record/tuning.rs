//! What `tune` was asked for, and what it found. A case is named by its index in the record.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tuning {
    /// `--goal` as it would be typed. Every case was paced at it.
    pub goal: Option<String>,
    pub max_p99_ns: Option<f64>,
    /// The settings that could have been tried. The record's cases are those that were.
    pub candidates: u64,
    /// The length of the search's own trials; a case's `trial_seconds` is that of its fresh ones.
    pub search_trial_seconds: f64,
    /// Whether the search ran out of things worth trying, rather than out of budget.
    pub converged: bool,
}

/// The figures of one candidate.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Candidate {
    pub case: usize,
    /// Whether the figures come from fresh `measure` trials, not from the search's own.
    pub fresh: bool,
    pub trials: u32,
    pub bytes_per_second: f64,
    pub iops: f64,
    pub cores: f64,
    /// Under a goal or an offered rate, it counts from when each request was due.
    pub p99_ns: f64,
    /// The pace that its median trial kept, over the goal.
    pub goal_share: Option<f64>,
    /// Without a goal: the rate that it was held to, so as to keep to the limit on latency.
    pub offered_iops: Option<f64>,
    /// Whether a cache served it, though other candidates reached the device. It cannot win.
    pub cached: bool,
    /// Whether it kept to the goal and the limit on latency, as far as there are any.
    pub meets: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The best case did what was asked in fresh trials.
    Confirmed,
    /// Nothing that was tried did what was asked.
    OutOfReach,
    /// The search ended before fresh trials could bear it out.
    #[default]
    Unconfirmed,
}
