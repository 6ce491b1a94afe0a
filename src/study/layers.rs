//! `layers` below a filesystem, where the devices are read at the place of the scratch file.

use super::{Recorder, Session, Storage, StudyResult, rounds};
use crate::plan::{Limit, Plan, layers};
use crate::runner::TrialSpec;

pub fn run(plan: &Plan, storage: Storage, recorder: &mut Recorder) -> StudyResult {
    // The file has a place only once it is filled, which its first trial sees to.
    let pilot = Session::open(plan, storage, recorder)?;
    let (case, planned) = plan.runnable().next().expect("a plan has a case to run");
    let limit = Limit { time: None, bytes: Some(planned.least_bytes()) };
    let first = TrialSpec { limit, ..pilot.trial_spec(case) };
    let scratch = pilot.calibrate([first], |runner, _| runner.into_scratch_files())?;

    let placed = layers::placed_at(plan, scratch.longest_extent());
    let mut session = Session::open(&placed, storage, recorder)?;
    session.runner.reuse(scratch);
    session.run(rounds::run)
}
