//! Searches for the cheapest settings that reach a goal.

mod offered_rate;
mod search;
mod search_space;
mod trials;

use std::time::{Duration, Instant};

use search::Search;
use search_space::SearchSpace;
use trials::LiveTrials;

use super::{Recorder, Session, Stop, Storage, StudyResult};
use crate::analysis::tuning::Criteria;
use crate::plan::tune::Tune;
use crate::plan::{MachineFacts, Plan};
use crate::record::{Record, Status, Tuning};

/// This share of the time is kept back to search the offered rate.
const OFFERED_RATE_SHARE: f64 = 0.25;

/// `whole` is the plan before any pilot has shrunk its scratch file. The budget counts from `began`.
pub fn run(
    (tune, whole): (&Tune, &Plan),
    began: Instant,
    machine: &MachineFacts,
    storage: Storage,
    recorder: &mut Recorder,
) -> StudyResult {
    let budget = tune.schedule.budget;
    recorder.measure_background(tune.search_time())?;
    let deadline = began + budget.saturating_sub(closing_time(&recorder.record, budget));
    let mut shrunk = None;
    if let Some(pilot) = tune.pilot(whole, machine) {
        let mut session = Session::open(&pilot, storage, recorder)?;
        session.deadline = Some(deadline);
        shrunk = Some(tune.plan(machine, Some(session.pilot_rate()?))?);
    }
    let plan = shrunk.as_ref().unwrap_or(whole);
    let criteria = Criteria { max_p99_ns: tune.max_p99.map(|time| time.as_nanos() as f64) };
    recorder.record.tuning = Some(Tuning {
        goal: tune.goal.map(|goal| goal.to_string()),
        max_p99_ns: criteria.max_p99_ns,
        candidates: plan.cases.len() as u64,
        search_trial_seconds: tune.search_time().as_secs_f64(),
        ..Tuning::default()
    });
    Session::open(plan, storage, recorder)?.run(|session| search(session, tune, criteria, deadline))
}

fn search(
    session: &mut Session,
    tune: &Tune,
    criteria: Criteria,
    deadline: Instant,
) -> StudyResult {
    let mut search = Search::new(SearchSpace::of(session.plan), criteria);
    let searches_rate = tune.goal.is_none() && tune.max_p99.is_some();
    let kept_back = (deadline.saturating_duration_since(Instant::now()))
        .mul_f64(if searches_rate { OFFERED_RATE_SHARE } else { 0.0 });
    let mut trials = LiveTrials::new(session, tune, criteria, deadline - kept_back);
    let outcome = trials
        .look_for_helpers()
        .and_then(|()| trials.look_for_caps())
        .and_then(|()| search.run(&mut trials))
        .and_then(|()| {
            let range = criteria.pace_range(&search.ranking()).filter(|_| searches_rate);
            trials.extend_to(deadline);
            range.map_or(Ok(()), |range| offered_rate::search(range, &mut trials))
        });

    let cases = &mut session.recorder.record.cases;
    cases.retain(|case| !case.trials.is_empty() || case.status != Status::Partial);
    // A case needs no fresh trials to be done, so only the trial that was cut off is partial.
    let is_stopped = matches!(outcome, Err(Stop::Interrupted | Stop::Failed(_)));
    for case in cases.iter_mut().filter(|case| case.status == Status::Partial) {
        if !is_stopped || case.trials.iter().all(|trial| !trial.cut_short) {
            case.status = Status::Done;
        }
    }
    let tuning = &mut session.recorder.record.tuning;
    tuning.iter_mut().for_each(|tuning| tuning.converged = search.converged);
    outcome
}

/// Returns the time that the command needs after its last trial. The kernel is slow to release tracepoints.
fn closing_time(record: &Record, budget: Duration) -> Duration {
    let mut interrupts = record.background.iter().flat_map(|window| &window.cpu.interrupts);
    let traces = interrupts.any(|interrupts| interrupts.source == "tracepoints");
    Duration::from_millis(if traces { 950 } else { 150 }) + budget / 40
}
