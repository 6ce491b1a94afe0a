//! Picks the winner among the settings that `tune` tried. `docs/workloads.md` explains the rules.

mod bound;
mod ranking;

pub use bound::PaceRange;
pub use ranking::{Criteria, KNEE_SLACK, top_speed};

use itertools::Itertools;

use super::bill::Bill;
use super::cpu_summary::within_machine;
use super::devices::share_reaching_devices;
use super::io_summary::{Scope, TRANSFERS};
use super::machine::Machine;
use super::statistics::{Mean, median};
use super::summary::latency_of;
use crate::plan::Mode;
use crate::record::{
    Candidate, Case, Histogram, Outcome, Record, Role, Settings, Status, Trial, Tuned,
};

/// One fresh trial may be as much a fluke as the search's was.
const MIN_CONFIRMING_TRIALS: u32 = 2;
const MIN_DEVICE_SHARE: f64 = 0.5;

/// A score holds a candidate's figures, and what is needed to rank it among the others.
#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    pub point: Candidate,
    /// The requests in flight, which is the depth times the threads.
    pub in_flight: u64,
    pub is_direct: bool,
    pub device_share: Option<f64>,
    pub background_error_cores: f64,
}

impl Score {
    /// Scores a case by its fresh trials if it has enough, and otherwise by those of the search.
    pub fn of(record: &Record, index: usize) -> Option<Self> {
        let case = record.cases.get(index).filter(|case| case.status != Status::Failed)?;
        let finished = |role| case.trials_in(role).into_iter().filter(|trial| !trial.cut_short);
        let mut trials: Vec<_> = finished(Role::Measure).collect();
        let fewest = MIN_CONFIRMING_TRIALS.min(record.settings.rounds).max(1);
        let fresh = trials.len() >= fewest as usize;
        if !fresh {
            trials.extend(finished(Role::Search));
        }
        if trials.iter().any(|trial| !trial.suspended) {
            trials.retain(|trial| !trial.suspended);
        }
        let bill = Bill::of_trials(case, trials.clone(), &Machine::of(record))?;
        let workload = case.workloads.first()?;
        let in_flight = u64::from(workload.depth) * u64::from(workload.threads);
        // A paced trial can lose time but never gain it, so one stall would drag a mean down.
        let kept_iops = median(trials.iter().map(|trial| {
            let planned_seconds = match trial.role {
                Role::Measure => case.trial_seconds,
                _ => record.tuning.as_ref().map(|tuning| tuning.search_trial_seconds),
            };
            let planned_seconds = planned_seconds.unwrap_or(trial.wall_seconds);
            pace_kept(trial, planned_seconds, case.paced_iops, in_flight)
        }))?;
        let seeks_top_speed = record.tuning.as_ref().is_some_and(|tuning| tuning.goal.is_none());
        let offered_iops = case.paced_iops.filter(|_| seeks_top_speed);
        let goal_iops = case.paced_iops.filter(|_| !seeks_top_speed);
        // A search must go on even where the toll is too rough to report.
        let rough_cores = Mean::of(bill.cores.iter().copied()).value;
        let (cores, _) = within_machine(&trials, &bill, record.cpus());
        let mean = |rate: fn(&Trial) -> f64| Mean::of(trials.iter().copied().map(rate)).value;
        let from_due = latency_of(&trials, |counters| counters.latency_from_due.as_ref());
        let point = Candidate {
            case: index,
            fresh,
            trials: trials.len() as u32,
            bytes_per_second: mean(Trial::bytes_per_second),
            iops: mean(Trial::iops),
            cores: cores.map_or(rough_cores, |cores| cores.mean),
            p99_ns: from_due
                .or(Scope { trials: &trials, workloads: None }.figures(TRANSFERS).latency_ns)?
                .p99,
            goal_share: goal_iops.map(|goal_iops| kept_iops / goal_iops),
            offered_iops,
            ..Candidate::default()
        };
        Some(Self {
            point,
            in_flight,
            is_direct: workload.mode == Mode::Direct,
            device_share: share_reaching_devices(case, &trials),
            background_error_cores: bill.background_error_cores,
        })
    }
}

/// The IOPS of a paced trial, without the wait for its very last request, which would weigh on a
/// short one. By Little's law it is never more than `in_flight` requests at a time could do.
fn pace_kept(trial: &Trial, planned_seconds: f64, paced_iops: Option<f64>, in_flight: u64) -> f64 {
    let latency =
        Histogram::sum(trial.workloads().flat_map(TRANSFERS).map(|stream| &stream.latency));
    let quickest_seconds = latency.buckets.first().map_or(0.0, |(ns, _)| *ns as f64 / 1e9);
    let overrun_seconds = (trial.wall_seconds - planned_seconds).max(0.0).min(quickest_seconds);
    let busy_seconds = latency.sum_ns as f64 / 1e9 / in_flight as f64;
    // A trial makes the nearest whole number of requests, which is no loss of pace either.
    let asked_ios = paced_iops.map(|iops| iops * planned_seconds);
    let rounding = asked_ios.map_or(1.0, |ios| ios.round().max(1.0) / ios);
    trial.ios as f64 / ((trial.wall_seconds - overrun_seconds) * rounding).max(busy_seconds)
}

/// Returns the scores with the best first.
pub fn ranked(scores: impl IntoIterator<Item = Score>, criteria: Criteria) -> Vec<Score> {
    let mut scores: Vec<_> = scores.into_iter().collect();
    let reaches_device = |score: &Score| score.device_share >= Some(MIN_DEVICE_SHARE);
    // Where nothing reaches a device, as on tmpfs, the findings say so of the winner.
    let some_reach_it = scores.iter().any(reaches_device);
    for score in &mut scores {
        score.point.cached = some_reach_it
            && !score.is_direct
            && score.device_share.is_some()
            && !reaches_device(score);
        score.point.meets = !score.point.cached && criteria.shortfall(&score.point, 0.0) == 1.0;
    }
    criteria.rank(&mut scores);
    scores
}

/// Returns what `tune` was asked, completed with what it found.
pub fn of(record: &Record) -> Option<Tuned<'_>> {
    let tuning = record.tuning.as_ref()?;
    let criteria = Criteria { max_p99_ns: tuning.max_p99_ns };
    let all = ranked((0..record.cases.len()).filter_map(|case| Score::of(record, case)), criteria);

    // What fresh trials have borne out beats whatever merely looked better in the search.
    let passing = all.iter().filter(|score| score.point.meets);
    let confirmed = ranked(passing.clone().copied().filter(|score| score.point.fresh), criteria);
    let (outcome, best) = match (confirmed.first(), passing.clone().next()) {
        (Some(winner), _) => (Outcome::Confirmed, Some(winner)),
        (None, None) if record.complete && !all.is_empty() => (Outcome::OutOfReach, all.first()),
        (None, hopeful) => (Outcome::Unconfirmed, hopeful.or(all.first())),
    };
    let top_speed = top_speed(&all);
    let is_short = |knee: &Score| criteria.shortfall(&knee.point, top_speed) > KNEE_SLACK;
    let within_bound = best.filter(|best| best.point.meets && tuning.goal.is_none());
    let best = best.map(|score| score.point.case);
    let points = all.iter().map(|score| score.point);
    Some(Tuned {
        raw: tuning,
        points: points.sorted_by_key(|point| Some(point.case) != best).collect(),
        frontier: match tuning.goal {
            Some(_) => Vec::new(),
            None => ranking::frontier(passing.map(|score| score.point).collect()),
        },
        outcome,
        best,
        first_to_break: within_bound.and_then(|best| criteria.first_to_break(record, &all, best)),
        unproved_bytes_per_second: confirmed.first().is_some_and(is_short).then_some(top_speed),
        command: best.and_then(|case| repeating_line(&record.cases[case], &record.settings)),
    })
}

fn repeating_line(case: &Case, settings: &Settings) -> Option<String> {
    let cpus = (!settings.cpus.is_empty()).then(|| settings.cpus.iter().join(","));
    let more = [("rate", case.rate.clone()), ("cpus", cpus)];
    Some(case.workloads.first()?.run_line(&more, settings.verify))
}

#[cfg(test)]
mod tests;
