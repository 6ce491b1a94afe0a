//! The study of fio jobs: lay out the files, then run the cases in their order.

use std::time::Duration;

use super::{Recorder, Session, Stop, StudyResult, unwritten};
use crate::failure::{Failure, Result};
use crate::plan::{Limit, Plan};
use crate::record::Role;
use crate::runner::TrialSpec;
use crate::runner::block;
use crate::sys::signal;
use crate::target::{DataFiles, GuardedTarget, Target};

/// Returns the failure that cut it short, if one did. What goes wrong in tidying up is `reported`.
pub fn run(
    plan: &Plan,
    (targets, guarded): (&[Target], &[GuardedTarget]),
    recorder: &mut Recorder,
    reported: impl Fn(&Failure),
) -> Result<Option<Failure>> {
    let files = DataFiles::make(plan, guarded)?;
    let laid_out = lay_out(plan, &files.guarded, recorder);
    let are_laid_out = laid_out.is_ok();
    let outcome = Session::open(plan, targets, &files.guarded, recorder).map(|mut session| {
        let outcome = laid_out.clone().and_then(|()| rounds(&mut session, targets));
        session.close(outcome)
    });
    files.close(are_laid_out).iter().for_each(reported);
    outcome
}

fn lay_out(plan: &Plan, guarded: &[GuardedTarget], recorder: &mut Recorder) -> StudyResult {
    for file in &plan.data_files {
        let Some(layout) = &file.layout else { continue };
        let name = &plan.targets[file.target].name;
        recorder.progress.begin(&format!("laying out {name}"), Duration::ZERO);
        let key = plan.schedule.seed ^ ((file.target as u64) << 32);
        let progress = &mut |bytes| recorder.progress.advance(bytes);
        block::lay_out(&guarded[file.target], layout, key, progress)?;
        if signal::interrupted().is_some() {
            return Err(Stop::Interrupted);
        }
        recorder.record.written_bytes += layout.filled.0;
    }
    Ok(())
}

fn rounds(session: &mut Session, targets: &[Target]) -> StudyResult {
    let plan = session.plan;
    for round in 1..=plan.schedule.rounds {
        for (index, case) in plan.runnable() {
            let planned = session.trial_spec(index);
            if round == 1 {
                unwritten::note_again(case, targets, &mut session.recorder.record.cases[index]);
            }
            if round == 1 && !case.run_control.ramp.is_zero() {
                let ramp = TrialSpec { limit: Limit::of_time(case.run_control.ramp), ..planned };
                session.trial(ramp, Role::Warmup, 0)?;
            }
            session.trial(planned, Role::Measure, round)?;
        }
    }
    session.measure_background()?;
    for (role, rounds) in
        [(Role::Headroom, plan.headroom_rounds()), (Role::Profile, plan.profile_rounds())]
    {
        for round in 1..=rounds {
            for (index, _) in plan.runnable() {
                session.trial(session.trial_spec(index), role, round)?;
            }
        }
    }
    Ok(())
}
