//! `layers` below a filesystem, where the devices are read at the place of the scratch file.

use super::{Recorder, Session, rounds};
use crate::failure::{Failure, Result};
use crate::plan::{Limit, Plan, layers};
use crate::record::Role;
use crate::runner::TrialSpec;
use crate::target::{GuardedTarget, Target};

/// Returns the failure that cut it short, if one did.
pub fn run(
    plan: &Plan,
    (targets, guarded): (&[Target], &[GuardedTarget]),
    recorder: &mut Recorder,
) -> Result<Option<Failure>> {
    // The file has a place only once it is filled, which its first trial sees to.
    let mut session = Session::open(plan, targets, guarded, recorder)?;
    let (case, planned) = plan.runnable().next().expect("a plan has a case to run");
    let limit = Limit { time: None, bytes: Some(planned.least_bytes()) };
    if let Err(stop) =
        session.trial(TrialSpec { limit, ..session.trial_spec(case) }, Role::Search, 0)
    {
        return Ok(session.close(Err(stop)));
    }
    let scratch = session.runner.into_scratch_files();
    let placed = layers::placed_at(plan, scratch.longest_extent());

    let mut session = Session::open(&placed, targets, guarded, recorder)?;
    session.runner.reuse(scratch);
    let outcome = rounds::run(&mut session, placed.schedule.rounds);
    Ok(session.close(outcome))
}
