//! A record together with what is derived from it, as reports show it and as it is saved.
//!
//! Each type here borrows its measurements, and dereferences to them. Its fields `cases`, `map` and
//! `tuning` stand in for the raw ones of the same names.

use std::ops::Deref;

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::*;

/// The saved result of one invocation of iotoll.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Record")]
pub struct Analysed<'a> {
    #[serde(flatten)]
    pub raw: &'a Record,
    pub cases: Vec<AnalysedCase<'a>>,
    /// The limits on their rates that the targets were found to have.
    #[serde(skip_serializing_if = "<[Cap]>::is_empty")]
    pub caps: &'a [Cap],
    /// What `tune` was asked, and what it found.
    pub tuning: Option<Tuned<'a>>,
    pub comparisons: Vec<Comparison>,
    /// The winners in speed and in CPU, for each group of cases that do the same work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rankings: Vec<Ranking>,
    /// The result of `--fail-on`.
    pub gate: Option<Gate>,
    /// The figures that were held against `--fail-on`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gate_checks: Vec<Comparison>,
    /// How the activities of `--why` account for the difference of each compared pair.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub explanations: Vec<Explanation>,
    pub findings: Vec<Finding>,
    pub requirements: Vec<Judgement>,
    pub projections: Vec<Projection>,
    pub cost_models: Vec<CostModel>,
    /// The answer for each sweep of offered rates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub load_curves: Vec<LoadCurve>,
    /// The answer of `layers`.
    pub layers: Option<Layers>,
    /// The answer of a survey of anything but a tape.
    pub assessment: Option<Assessment>,
    /// The answer of `zones`, for each target.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub acceptance: Vec<Acceptance>,
    /// It is present if both zeros and random data were written to a tape.
    pub compression: Option<Compression>,
}

/// Workloads that ran at the same time: one row of a report.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Case")]
pub struct AnalysedCase<'a> {
    #[serde(flatten)]
    pub raw: &'a Case,
    /// The map that `zones` made.
    pub map: Option<FittedMap<'a>>,
    pub summary: Option<Summary>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Map")]
pub struct FittedMap<'a> {
    #[serde(flatten)]
    pub raw: &'a Map,
    pub zones: Vec<Zone>,
    /// The points that fit no zone.
    pub outliers: Vec<Point>,
    /// The command that finishes a full pass, less any consent to destroy.
    pub carry_on: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Tuning")]
pub struct Tuned<'a> {
    #[serde(flatten)]
    pub raw: &'a Tuning,
    /// The candidates that have figures, the best first.
    pub points: Vec<Candidate>,
    /// Without a goal: the cases that no other beats in both speed and CPU, the slowest first.
    pub frontier: Vec<usize>,
    pub outcome: Outcome,
    /// The winner, which without a goal is the knee; failing that, the best that was found.
    pub best: Option<usize>,
    /// The nearest settings beyond `best` that break the limit on latency, if there is no goal.
    pub first_to_break: Option<usize>,
    /// Without a goal: the search's top speed, if the confirmed knee came out well below it.
    pub unproved_bytes_per_second: Option<f64>,
    /// The `iotoll run` line that repeats `best`.
    pub command: Option<String>,
}

impl<'a> Analysed<'a> {
    /// Returns the record with nothing derived yet.
    pub fn blank(raw: &'a Record) -> Self {
        let map = |raw| FittedMap { raw, zones: Vec::new(), outliers: Vec::new(), carry_on: None };
        let case =
            |raw: &'a Case| AnalysedCase { raw, map: raw.map.as_ref().map(map), summary: None };
        Self {
            raw,
            cases: raw.cases.iter().map(case).collect(),
            caps: &raw.caps,
            tuning: None,
            comparisons: Vec::new(),
            rankings: Vec::new(),
            gate: None,
            gate_checks: Vec::new(),
            explanations: Vec::new(),
            findings: Vec::new(),
            requirements: Vec::new(),
            projections: Vec::new(),
            cost_models: Vec::new(),
            load_curves: Vec::new(),
            layers: None,
            assessment: None,
            acceptance: Vec::new(),
            compression: None,
        }
    }

    /// The cases that have figures, with their indexes.
    pub fn summarised(&self) -> impl Iterator<Item = (usize, &AnalysedCase<'a>, &Summary)> {
        let cases = self.cases.iter().enumerate();
        cases.filter_map(|(index, case)| Some((index, case, case.summary.as_ref()?)))
    }
}

impl AnalysedCase<'_> {
    /// Its figures, unless it failed.
    pub fn sound(&self) -> Option<&Summary> {
        self.summary.as_ref().filter(|_| self.status != Status::Failed)
    }

    /// Reads a figure of the whole case, or of the stream that `job` names.
    pub fn figure(&self, metric: Metric, job: Option<&str>) -> Option<Estimate> {
        let summary = self.summary.as_ref()?;
        let Some(name) = job else { return metric.of(summary) };
        metric.of(&summary.jobs.iter().find(|job| job.name == name)?.as_case())
    }
}

impl Deref for Analysed<'_> {
    type Target = Record;

    fn deref(&self) -> &Record {
        self.raw
    }
}

impl Deref for AnalysedCase<'_> {
    type Target = Case;

    fn deref(&self) -> &Case {
        self.raw
    }
}

impl Deref for FittedMap<'_> {
    type Target = Map;

    fn deref(&self) -> &Map {
        self.raw
    }
}

impl Deref for Tuned<'_> {
    type Target = Tuning;

    fn deref(&self) -> &Tuning {
        self.raw
    }
}
