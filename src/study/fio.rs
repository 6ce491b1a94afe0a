//! The study of fio jobs: lay out the files, then run the cases in their order.

use std::time::{Duration, Instant};

use super::{Recorder, Session, Stop, Storage, StudyResult, caps, latency_target, unwritten};
use crate::analysis::is_provided;
use crate::failure::{Failure, FaultKind};
use crate::plan::{Case, Limit, Plan};
use crate::record::Role;
use crate::runner::block::{self, Listener};
use crate::runner::{TrialSpec, io_timeout};
use crate::sys::signal;
use crate::target::{DataFiles, Target, Volume};

/// What goes wrong in tidying up is `reported`. The `listener` hears of the first round.
pub fn run(
    plan: &Plan,
    Storage { targets, guarded }: Storage,
    recorder: &mut Recorder,
    listener: Option<Box<dyn Listener>>,
    reported: impl Fn(&Failure),
) -> StudyResult {
    let mut files = DataFiles::make(plan, guarded)?;
    let laid_out = lay_out(plan, &mut files, recorder);
    let are_laid_out = laid_out.is_ok();
    let session = Session::open(plan, Storage { targets, guarded: &files.guarded }, recorder);
    let outcome = session.map_err(Stop::from).and_then(|session| {
        session.run(|session| {
            if let Err(Stop::Failed(failure)) = &laid_out {
                session.recorder.record.cases.iter_mut().for_each(|case| case.fail(failure));
            }
            let outcome = laid_out.and_then(|()| rounds(session, targets, listener));
            files.other_writers.stop();
            outcome
        })
    });
    files.close(are_laid_out).iter().for_each(reported);
    outcome
}

fn lay_out(plan: &Plan, files: &mut DataFiles, recorder: &mut Recorder) -> StudyResult {
    for file in &plan.data_files {
        let Some(layout) = &file.layout else { continue };
        let name = &plan.targets[file.target].name;
        recorder.progress.begin(&format!("laying out {name}"), Duration::ZERO);
        let key = plan.schedule.seed ^ ((file.target as u64) << 32);
        let progress = &mut |bytes| recorder.progress.advance(bytes);
        let volume = Volume::open(&files.guarded[file.target], 1)?;
        let outcome = block::lay_out(&volume, layout, key, progress);
        files.other_writers.close_own(file.target, volume);
        outcome?;
        if signal::interrupted().is_some() {
            return Err(Stop::Interrupted);
        }
        recorder.record.written_bytes += layout.filled.0;
    }
    Ok(())
}

fn rounds(
    session: &mut Session,
    targets: &[Target],
    mut listener: Option<Box<dyn Listener>>,
) -> StudyResult {
    let plan = session.plan;
    let mut specs: Vec<_> = (0..plan.cases.len()).map(|index| session.trial_spec(index)).collect();
    for round in 1..=plan.schedule.rounds {
        let (began, mut first_failure) = (Instant::now(), None);
        for (index, case) in plan.runnable() {
            let passed_delay = wait_for_first_job(session, case, began)?;
            let mut outcome = Ok(None);
            if round == 1 {
                unwritten::note_again(case, targets, &mut session.recorder.record.cases[index]);
                outcome = warm_up(session, &mut specs[index]);
            }
            let outcome = outcome.and_then(|unmet| {
                let adjustment = session.runner.adjustments.entry(index).or_default();
                (adjustment.passed_delay, adjustment.waives_bounds) = (passed_delay, false);
                measure(session, specs[index], round, &mut listener)?;
                unmet.iter().for_each(|unmet| session.recorder.record.cases[index].fail(unmet));
                unmet.map_or(Ok(()), |unmet| Err(unmet.into()))
            });
            match outcome {
                // As in fio, the jobs after a stonewall run however those before it ended.
                Err(Stop::Failed(failure)) if is_jobs_own(&failure) => {
                    first_failure.get_or_insert(failure);
                }
                other => other?,
            }
        }
        listener = None;
        first_failure.map_or(Ok(()), Err)?;
    }
    note_caps(session);
    session.runner.adjustments.values_mut().for_each(|adjustment| adjustment.waives_bounds = true);
    session.measure_background()?;
    for (role, rounds) in
        [(Role::Headroom, plan.headroom_rounds()), (Role::Profile, plan.profile_rounds())]
    {
        for round in 1..=rounds {
            for (index, _) in plan.runnable() {
                session.trial_as_written(specs[index], role, round)?;
            }
        }
    }
    Ok(())
}

/// A job's requests are the user's, so no credit is used up for it. Its own series may show a cap.
fn note_caps(session: &mut Session) {
    let record = &mut session.recorder.record;
    for (index, planned) in session.plan.runnable() {
        let case = &record.cases[index];
        // A job that sets its own pace also keeps an even rate.
        let is_flat_out = !case.workloads.iter().any(|workload| workload.is_held_back())
            && planned.workloads.iter().all(|workload| workload.pacing.direction_rates.is_none());
        let is_new = !record.caps.iter().any(|cap| cap.covers(case));
        if is_flat_out && is_new && case.targets().any(is_provided) && caps::shows_bursts(case) {
            record.caps.extend(caps::shown_by(case, 1));
        }
    }
}

/// Runs the ramp and the search for a depth. Returns the failure if no depth is fast enough.
fn warm_up(session: &mut Session, spec: &mut TrialSpec) -> StudyResult<Option<Failure>> {
    let adjustment = session.runner.adjustments.entry(spec.case).or_default();
    (adjustment.passed_delay, adjustment.waives_bounds) = (Duration::MAX, true);
    let ramp = session.plan.cases[spec.case].run_control.ramp;
    if !ramp.is_zero() {
        session.trial_as_written(
            TrialSpec { limit: Limit::of_time(ramp), ..*spec },
            Role::Warmup,
            0,
        )?;
    }
    latency_target::search(session, spec)
}

/// Says whether it is a failed request, check or bound. Nothing more can run after a request that hangs.
fn is_jobs_own(failure: &Failure) -> bool {
    let is_of_job = failure.error_number.is_some() || failure.fault != FaultKind::Io;
    is_of_job && !io_timeout::has_given_up() && signal::interrupted().is_none()
}

/// Delays count from when the round `began`, not from the end of the case before. Returns how much
/// of them has passed.
fn wait_for_first_job(session: &mut Session, case: &Case, began: Instant) -> StudyResult<Duration> {
    const LOOK_EVERY: Duration = Duration::from_millis(50);
    let delay =
        case.workloads.iter().map(|workload| workload.pacing.delay).min().unwrap_or_default();
    while let Some(left) = delay.checked_sub(began.elapsed()) {
        if signal::interrupted().is_some() {
            return Err(Stop::Interrupted);
        }
        session.recorder.progress.begin("waiting for startdelay", left);
        std::thread::sleep(left.min(LOOK_EVERY));
    }
    Ok(began.elapsed())
}

fn measure(
    session: &mut Session,
    spec: TrialSpec,
    round: u32,
    listener: &mut Option<Box<dyn Listener>>,
) -> StudyResult {
    listener
        .iter_mut()
        .try_for_each(|listener| listener.begin(&session.recorder.record, spec.case))?;
    session.runner.listener = listener.take();
    let outcome = session.trial_as_written(spec, Role::Measure, round).map(drop);
    *listener = session.runner.listener.take();
    let ended = listener.iter_mut().try_for_each(|listener| listener.end());
    outcome.and(ended.map_err(Stop::from))
}
