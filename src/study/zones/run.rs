//! Runs the sweeps on real targets, and files their maps in the record.

use std::time::{Duration, Instant};

use super::sweep::Sweep;
use super::{Disk, Timings, sample, sample_and_verify, visit_all};
use crate::analysis::is_provided;
use crate::failure::{Failure, Kind};
use crate::plan::format::{plural, size};
use crate::plan::{Bytes, Limit, Op, Plan, TargetFacts};
use crate::record::{BadRange, Case, Fault, Point, Role, Status, Target};
use crate::runner::block::{ExtentScan, Run, ScanExtent, Stamps};
use crate::runner::{LoadFactory, TrialSpec, io_timeout};
use crate::study::{Session, Stop, StudyResult, caps};
use crate::sys::signal;

/// A hold may add this share of the budget.
const HOLD_SHARE: f64 = 0.1;
/// This bounds the memory of a hold's list of extents.
const MAX_HELD_EXTENTS: f64 = 1e5;

/// A sweep is asked these things beyond its plan.
#[derive(Clone, Copy, Debug)]
pub struct SweepSpec {
    pub full: bool,
    /// This is kept out of the plan, whose kind of verification takes memory for every block.
    pub verify: bool,
    /// Only a budget that the user gave cuts the check of capacity short.
    pub is_budget_given: bool,
}

struct Targets<'s, 'a> {
    session: &'s mut Session<'a>,
    began: Instant,
    latest_case: Option<usize>,
}

impl Disk for Targets<'_, '_> {
    fn scan(&mut self, case: usize, scan: ExtentScan, round: Option<u32>) -> StudyResult<Timings> {
        self.latest_case = Some(case);
        let (plan, session) = (self.session.plan, &mut *self.session);
        // A second sweep would take as long again, so it is sampled as it runs.
        let spec = TrialSpec { is_sampled: plan.schedule.why, ..session.trial_spec(case) };
        // The sweep keeps to `--max-write` itself, and knows nothing of repeats.
        let is_limited = plan.schedule.max_write.is_some() && plan.cases[case].writes_data();
        let mut repeats = 0;
        loop {
            session.runner.scan = Some(scan.clone());
            let resumptions = signal::resumptions();
            let failure = match round {
                Some(round) => {
                    // Rests come out of a sweep's budget, so they are kept short.
                    let rest = session.trial_time(case) / 3;
                    session.attempt(Some(rest), spec, Role::Measure, round)?
                }
                None => session.recorder.run_unbilled(case, session.runner.load(spec))?.1,
            };
            session.count_own_written();
            session.runner.scan = None;
            let seconds = std::mem::take(&mut session.runner.extent_seconds);
            let is_spoilt =
                signal::resumptions() != resumptions && failure.is_none() && !seconds.is_empty();
            if !is_spoilt || is_limited || !session.may_repeat(case, repeats) {
                return Ok(Timings { seconds, failure });
            } else if round.is_some() {
                session.discard_last_trial(case);
            }
            repeats += 1;
        }
    }

    fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    fn announce(&mut self, case: usize, doing: &str, left: Duration) {
        let label = format!("{doing}: {}", self.session.plan.cases[case].label);
        self.session.recorder.progress.begin(&label, left);
    }

    fn is_interrupted(&self) -> bool {
        signal::interrupted().is_some()
    }
}

/// A sweep that ran to its end still fails if it found bad ranges, or lacks its proof of capacity.
pub fn run(session: Session, spec: SweepSpec) -> StudyResult {
    let mut verdict = None;
    match session.run(|session| map(session, spec, &mut verdict)) {
        Err(Stop::Failed(failure)) => Err(failure.into()),
        outcome => verdict.map_or(outcome, |failure| Err(failure.into())),
    }
}

fn map(session: &mut Session, spec: SweepSpec, verdict: &mut Option<Failure>) -> StudyResult {
    let mut sweeps = sweeps(session.plan, spec);
    let budget = session.plan.schedule.budget;
    session.recorder.record.settings.verify = spec.verify;
    let mut targets = Targets { session, began: Instant::now(), latest_case: None };
    let outcome = if spec.full {
        visit_all(&mut sweeps, &mut targets, budget)
    } else if spec.verify && sweeps.iter().any(|one| one.writes) {
        sample_and_verify(&mut sweeps, &mut targets, budget, spec.is_budget_given)
    } else {
        sample(&mut sweeps, &mut targets, budget)
    };
    let latest_case = targets.latest_case;
    let outcome = outcome.and_then(|()| Ok(session.measure_background()?));
    let is_sound = sweeps.iter().all(|sweep| sweep.map.bad.is_empty());
    let outcome = outcome.and_then(|()| {
        sweeps
            .iter_mut()
            .filter(|_| is_sound)
            .try_for_each(|sweep| limit_to_cap(session, sweep))?;
        if is_sound { probe_servers(session) } else { Ok(()) }
    });

    let is_unfinished = |one: &Sweep| one.map.capacity.is_some_and(|check| check.unfinished);
    let unproved =
        (sweeps.iter().any(is_unfinished) && signal::interrupted().is_none()).then(|| {
            let cause = "the check of capacity ended before it had proof";
            Failure::new(Kind::Unsure, cause, "raise --budget, and any --max-write")
        });
    let fakes: Vec<_> = sweeps.iter().filter(|one| is_fake(one)).map(|one| one.target).collect();
    for sweep in sweeps {
        let case = &mut session.recorder.record.cases[sweep.case];
        let is_whole = outcome.is_ok() || (spec.full && sweep.map.stopped_at_bytes.is_none());
        if let Some(failure) = damage_of(&sweep, case, fakes.contains(&sweep.target)) {
            let BadRange { kind, offset_bytes, .. } = sweep.map.bad[0].clone();
            case.failure = Some(Fault { kind, offset_bytes: Some(offset_bytes) });
            (case.status, case.reason) = (Status::Failed, Some(failure.to_string()));
            verdict.get_or_insert(failure);
        } else if fakes.contains(&sweep.target) {
            case.status = Status::Skipped;
            case.reason = Some("a drive with a false capacity is not mapped".to_owned());
        } else if is_whole {
            case.status = Status::Done;
        } else {
            case.reason = outcome.as_ref().err().map(|stop| stop.reason().to_owned());
        }
        case.map = Some(sweep.map);
    }
    if let (Err(Stop::Failed(failure)), Some(case)) = (&outcome, latest_case) {
        let case = &mut session.recorder.record.cases[case];
        (case.status, case.reason) = (Status::Failed, Some(failure.to_string()));
    }
    *verdict = verdict.take().or(unproved);
    outcome
}

/// A sample that ran on a capped volume's credit says nothing of its place, so each is lengthened
/// to what the cap allows.
fn limit_to_cap(session: &mut Session, sweep: &mut Sweep) -> StudyResult {
    let (known, case) = (session.recorder.record.caps.len(), sweep.case);
    // One fast zone may look like a burst, but not at the start of two trials.
    match caps::shown_by(&session.recorder.record.cases[case], 2) {
        Some(cap) => session.add_cap(cap, case),
        None => hold_fastest(session, sweep)?,
    }
    let record = &session.recorder.record;
    // A hold proves no cap again that an earlier case has shown.
    let caps = record.caps.iter().enumerate().filter(|(index, cap)| {
        *index >= known || (cap.covers(&record.cases[case]) && cap.op == Op::Read && !sweep.writes)
    });
    let ceilings = caps.map(|(_, cap)| cap.ceiling(sweep.block_bytes as f64));
    let ceiling = ceilings.fold(f64::INFINITY, f64::min);
    for point in sweep.map.points.iter_mut().chain(&mut sweep.map.repeats) {
        point.seconds = point.seconds.max(point.length_bytes as f64 / ceiling);
    }
    Ok(())
}

/// Reads one sample over and over, if the sweep's own trials were too short to outlast a burst.
/// A hold that moved on would take the zones for one.
fn hold_fastest(session: &mut Session, sweep: &Sweep) -> StudyResult {
    let case = &session.recorder.record.cases[sweep.case];
    let time = caps::hold_time(case).min(session.plan.schedule.budget.mul_f64(HOLD_SHARE));
    let is_outlasted = case.trials.iter().any(|trial| trial.wall_seconds >= time.as_secs_f64());
    let is_needed = !is_outlasted && time >= caps::SHORTEST_HOLD && case.targets().any(is_provided);
    let by_rate = |a: &&Point, b: &&Point| a.bytes_per_second().total_cmp(&b.bytes_per_second());
    let fastest = sweep.map.points.iter().max_by(by_rate).filter(|_| is_needed && !sweep.writes);
    let Some(fastest) = fastest else { return Ok(()) };
    let repeats = (2.0 * time.as_secs_f64() / fastest.seconds).min(MAX_HELD_EXTENTS) as usize;
    let extents = vec![ScanExtent::plain(fastest.range()); repeats + 1];
    session.runner.scan = Some(ExtentScan { extents, ..ExtentScan::default() });
    let outcome =
        beside_map(session, sweep.case, |session| session.hold(sweep.case, Limit::of_time(time)));
    session.runner.scan = None;
    outcome
}

/// The probes only read, and come last, so that a drive which stops answering keeps its map.
fn probe_servers(session: &mut Session) -> StudyResult {
    let (plan, cases) = (session.plan, &session.recorder.record.cases);
    let is_wanted = |case: usize| {
        !plan.cases[case].writes_data() && cases[case].targets().any(Target::may_have_a_server)
    };
    session.probe_specs(is_wanted, true).into_iter().try_for_each(|spec| {
        beside_map(session, spec.case, |session| session.trial(spec, Role::Probe, 0).map(drop))
    })
}

/// Runs trials that leave no mark on their case, as its map speaks only of what the sweep met.
fn beside_map(
    session: &mut Session,
    case: usize,
    trials: impl FnOnce(&mut Session) -> StudyResult,
) -> StudyResult {
    let before = session.recorder.record.cases[case].clone();
    match trials(session) {
        Err(Stop::Failed(_)) if !io_timeout::has_given_up() => {}
        outcome => outcome?,
    }
    session.recorder.record.cases[case] = before;
    Ok(())
}

fn sweeps(plan: &Plan, SweepSpec { full, verify, .. }: SweepSpec) -> Vec<Sweep> {
    let schedule = &plan.schedule;
    let writers = || plan.io_workloads().filter(|workload| workload.op == Op::Write);
    let seed = (schedule.seed_given || writers().count() > 0).then_some(schedule.seed);
    let run_id = Run::new_id();
    let sweep = |(index, case): (usize, &crate::plan::Case)| {
        let workload = &case.workloads[0];
        let sector = sector_bytes(&plan.targets[workload.target]);
        let range = workload.region.range();
        let end = range.end - workload.region.size.0 % sector;
        let run = Run { id: run_id, overwrites: if full { (range.start, end) } else { (0, 0) } };
        let earlier = plan.runnable().take_while(|(other, _)| *other < index);
        let reads_back = earlier
            .flat_map(|(_, case)| &case.workloads)
            .any(|other| other.op == Op::Write && other.target == workload.target);
        let stamps = verify.then_some(Stamps { seed, run, reads_back, only_misplaced: false });
        let mut sweep = Sweep::new(index, workload, sector, full, stamps);
        if let Some(cap) = schedule.max_write.filter(|_| sweep.writes) {
            // A full pass is sure of its region, and shares only what the cap has to spare.
            let passes = if full { writers().map(|one| one.region.size.0).sum() } else { 0 };
            let spare = cap.0.saturating_sub(passes) / writers().count() as u64;
            sweep.allowance_bytes = spare + if full { workload.region.size.0 } else { 0 };
        }
        sweep
    };
    plan.runnable().map(sweep).collect()
}

fn is_fake(sweep: &Sweep) -> bool {
    sweep.map.capacity.is_some_and(|check| check.holds_bytes.is_some())
}

fn damage_of(sweep: &Sweep, case: &Case, is_fake: bool) -> Option<Failure> {
    let (bad, path) = (&sweep.map.bad, &case.workloads[0].target.path);
    let first = sweep.first_failure.as_ref().filter(|_| !bad.is_empty())?;
    let bytes = size(bad.iter().map(|range| range.length_bytes).sum());
    let ranges = plural(bad.len() as u64, "bad range");
    let cause = format!("{path} has {ranges}, {bytes} in all; it began with: {}", first.cause);
    let failure = Failure { cause, ..first.clone() };
    Some(if is_fake || bad.iter().any(|range| range.kind == "misplaced") {
        failure.with_cure("a drive that holds less than it claims does this; do not trust it")
    } else {
        failure
    })
}

/// Returns the least that can be read or written by itself, which is the unit of a map.
pub fn sector_bytes(target: &TargetFacts) -> u64 {
    target.direct.as_ref().map_or(Bytes::SECTOR, |rule| rule.block.max(Bytes::SECTOR)).0
}
