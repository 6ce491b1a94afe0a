//! The values of two cases, paired round by round so that drift cancels.

use std::collections::BTreeMap;

use super::bill::Bill;
use super::io_summary::{FLUSHES, Scope, TRANSFERS};
use super::machine::Machine;
use super::run_summary::flushes;
use super::statistics::{Mean, per};
use super::{program_io, sequential};
use crate::plan::Bytes;
use crate::record::{Case, Estimate, Metric, Record, Status, Trial};

/// One figure of two cases, or of a named stream in both.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub pair: [usize; 2],
    pub job: Option<&'a str>,
    pub metric: Metric,
}

/// An interval of 95% reaches this many standard errors.
const SHARED_ERRORS: f64 = 1.96;

pub struct Pairs {
    /// Each round has the baseline's value and the other's. There is at least one round.
    pub values: Vec<[f64; 2]>,
    /// The relative standard error that all rounds share, which is the background's.
    pub shared_error: f64,
}

/// Returns a case's value in each round, and the relative error that all those values share.
pub fn by_round(
    record: &Record,
    case: &Case,
    bill: &Bill,
    metric: Metric,
    job: Option<&str>,
) -> (BTreeMap<u32, f64>, f64) {
    let workloads =
        case.jobs().into_iter().find(|(name, _)| Some(*name) == job).map(|(_, indexes)| indexes);
    let figures = |trial: &Trial, pick| {
        Scope { trials: &[trial], workloads: workloads.as_deref() }.figures(pick)
    };
    let flushes =
        (metric == Metric::Flushes).then(|| flushes(case, &Machine::of(record)).ok()?).flatten();
    let moved = case.load.is_program().then(|| program_io::of(case, &Machine::of(record)).ok());
    let bytes = |index: usize, trial: &Trial| match &moved {
        Some(moved) => Some(moved.as_ref()?[index].bytes),
        None => Some(trial.bytes as f64),
    };
    let per_run = |trial: &Trial, amount: f64| amount / f64::from(trial.run_count());
    let value = |index: usize, trial: &Trial, cores: f64| match metric {
        _ if metric.is_cpu() && bill.left_out.is_some() => None,
        Metric::BytesPerSecond | Metric::Commits if job.is_some() => {
            Some(figures(trial, TRANSFERS).bytes_per_second.mean)
        }
        Metric::Iops | Metric::Commits => Some(trial.iops()),
        Metric::BytesPerSecond => per(bytes(index, trial)?, trial.wall_seconds),
        Metric::CpuNsPerIo => per(cores * 1e9, trial.iops()),
        Metric::CpuSecondsPerGib => {
            per(cores * trial.wall_seconds, bytes(index, trial)? / Bytes::gib(1).0 as f64)
        }
        Metric::LatencyP99Ns => Some(figures(trial, TRANSFERS).latency_ns?.p99),
        Metric::FlushP99Ns => Some(figures(trial, FLUSHES).latency_ns?.p99),
        Metric::WallSeconds => Some(per_run(trial, trial.wall_seconds)),
        Metric::CpuSeconds => Some(per_run(trial, cores * trial.wall_seconds)),
        // A ratio needs more than zero, so nothing counts as half of the least that there can be.
        Metric::Flushes => Some(per_run(trial, flushes.as_ref()?[index]).max(0.5)),
        Metric::WrittenBytes => {
            let bytes = per_run(trial, moved.as_ref()?.as_ref()?[index].written_bytes);
            Some(bytes.max(Bytes::PAGE.0 as f64 / 2.0))
        }
        _ => None,
    };
    let trials = case.measured().into_iter().zip(&bill.cores).enumerate();
    let values = trials
        .filter_map(|(index, (trial, &cores))| Some((trial.round, value(index, trial, cores)?)))
        .filter(|(_, value)| *value > 0.0 && value.is_finite());
    let shared_error = per(bill.background_error_cores, Mean::of(bill.cores.iter().copied()).value);
    (values.collect(), shared_error.filter(|_| metric.is_cpu()).unwrap_or(0.0))
}

impl Pairs {
    pub fn of(record: &Record, bills: &[Option<Bill>], question: Question) -> Option<Self> {
        let [baseline, other] = question.pair.map(|index| {
            let case = &record.cases[index];
            // A map with bad sectors still has its figures.
            let is_sound = case.status != Status::Failed || case.map.is_some();
            let bill = bills[index].as_ref().filter(|_| is_sound)?;
            Some(by_round(record, case, bill, question.metric, question.job))
        });
        let ((baseline, baseline_error), (other, other_error)) = (baseline?, other?);
        let paired =
            other.iter().filter_map(|(round, &value)| Some([*baseline.get(round)?, value]));
        let values = Some(Vec::from_iter(paired)).filter(|values| !values.is_empty())?;
        Some(Self { values, shared_error: baseline_error.hypot(other_error) })
    }

    pub fn means(&self) -> [f64; 2] {
        [0, 1].map(|side| Mean::of(self.values.iter().map(|pair| pair[side])).value)
    }

    pub fn log_ratio(&self) -> Mean {
        let logarithms = self.values.iter().map(|[first, second]| (second / first).ln());
        Mean::of(logarithms).widened(self.shared_error)
    }

    /// Returns the ratio of the means, with an interval that holds at all rounds at once.
    pub fn sequential(&self, risk: f64) -> Estimate {
        let [first, second] = self.means();
        let mean = second / first;
        let widened = |end: f64| (end - mean.ln()).hypot(SHARED_ERRORS * self.shared_error).exp();
        let ends = sequential::interval(&self.values, risk);
        let (low, high) =
            ends.map(|(low, high)| (mean / widened(low), mean * widened(high))).unzip();
        Estimate { mean, low, high }
    }
}
