//! The study of fio jobs: lay out the files, then run the cases in their order.

use std::time::Duration;

use super::{Bench, Session, Stop, holes};
use crate::failure::{Failure, Result};
use crate::plan::{Limit, Plan};
use crate::record::Role;
use crate::runner::block::{self, Assignment};
use crate::sys::signal;
use crate::target::{Clearance, KeptFiles, Target};

/// Returns the failure that cut it short, if one did. What goes wrong in tidying up is `reported`.
pub fn run(
    plan: &Plan,
    (targets, clearances): (&[Target], &[Clearance]),
    bench: &mut Bench,
    reported: impl Fn(&Failure),
) -> Result<Option<Failure>> {
    let files = KeptFiles::make(plan, clearances)?;
    let laid_out = lay_out(plan, &files.clearances, bench);
    let are_laid_out = laid_out.is_ok();
    let outcome = Session::open(plan, targets, &files.clearances, bench).map(|mut session| {
        let outcome = laid_out.clone().and_then(|()| rounds(&mut session, targets));
        session.close(outcome)
    });
    files.close(are_laid_out).iter().for_each(reported);
    outcome
}

fn lay_out(
    plan: &Plan,
    clearances: &[Clearance],
    bench: &mut Bench,
) -> std::result::Result<(), Stop> {
    for (file, layout) in plan.kept.iter().filter_map(|file| Some((file, file.layout.as_ref()?))) {
        let name = &plan.targets[file.target].name;
        bench.progress.begin(&format!("laying out {name}"), Duration::ZERO);
        let key = plan.schedule.seed ^ ((file.target as u64) << 32);
        let tick = &mut |bytes| bench.progress.advance(bytes);
        block::lay_out(&clearances[file.target], layout, key, tick).map_err(Stop::Failed)?;
        if signal::interrupted().is_some() {
            return Err(Stop::Interrupted);
        }
        bench.record.written_bytes += layout.filled.0;
    }
    Ok(())
}

fn rounds(session: &mut Session, targets: &[Target]) -> std::result::Result<(), Stop> {
    let plan = session.plan;
    for round in 1..=plan.schedule.rounds {
        for (index, case) in plan.runnable() {
            let planned = session.assignment(index);
            if round == 1 {
                holes::look_again(case, targets, &mut session.bench.record.cases[index]);
            }
            if round == 1 && !case.conduct.ramp.is_zero() {
                let ramp = Assignment { limit: Limit::of_time(case.conduct.ramp), ..planned };
                session.trial(ramp, Role::Warmup, 0)?;
            }
            session.trial(planned, Role::Measure, round)?;
        }
    }
    session.rest()?;
    for round in 1..=plan.headroom_rounds() {
        for (index, _) in plan.runnable() {
            session.trial(session.assignment(index), Role::Headroom, round)?;
        }
    }
    Ok(())
}
