//! The spread of a command's single runs. The names are those of hyperfine's exports.

use serde::Serialize;

use super::statistics::{Mean, median};
use crate::record::{Case, Summary};

/// All are in seconds.
#[derive(Serialize)]
pub struct RunTimes {
    pub mean: f64,
    pub stddev: Option<f64>,
    pub median: f64,
    pub user: f64,
    pub system: f64,
    pub min: f64,
    pub max: f64,
    times: Vec<f64>,
    exit_codes: Vec<u8>,
}

pub fn run_times(case: &Case, summary: &Summary) -> RunTimes {
    let runs = case.runs();
    let times = Vec::from_iter(runs.iter().map(|run| run.seconds));
    let (each, count) = (times.iter().copied(), runs.len() as f64);
    let mean = Mean::of(each.clone());
    RunTimes {
        mean: mean.value,
        stddev: (runs.len() > 1).then(|| mean.deviation()),
        median: median(each.clone()).unwrap_or(0.0),
        user: summary.cpu.user_seconds / count,
        system: summary.cpu.system_seconds / count,
        min: each.clone().fold(f64::INFINITY, f64::min),
        max: each.fold(0.0, f64::max),
        exit_codes: runs.iter().map(|run| run.exit_status.unwrap_or(0)).collect(),
        times,
    }
}

impl RunTimes {
    /// Returns the ratio of the means, and its standard deviation.
    pub fn over(&self, other: &Self) -> (f64, Option<f64>) {
        let ratio = self.mean / other.mean;
        let both = self.stddev.zip(other.stddev);
        (ratio, both.map(|(own, others)| ratio * (own / self.mean).hypot(others / other.mean)))
    }
}
