//! The survey: a pilot that shows how slow the medium is, then as many rounds as fit its time.

use std::time::Instant;

use super::rounds::{self, Timing};
use super::{Recorder, Session, Storage, StudyResult};
use crate::plan::MachineFacts;
use crate::plan::survey::{self, Survey};

/// With `fixed_rounds`, every round runs however long that takes.
pub fn run(
    survey: &Survey,
    fixed_rounds: bool,
    machine: &MachineFacts,
    storage: Storage,
    recorder: &mut Recorder,
) -> StudyResult {
    let deadline = Instant::now() + survey.duration();
    let mut write_rate = None;
    if let Some(pilot) = survey.pilot(machine) {
        let mut session = Session::open(&pilot, storage, recorder)?;
        session.deadline = Some(deadline);
        write_rate = Some(session.pilot_rate()?);
    }
    let plan = survey.plan(machine, write_rate)?;
    let mut session = Session::open(&plan, storage, recorder)?;
    session.deadline = (!fixed_rounds).then_some(deadline);
    let timing = Timing {
        fewest: survey::MIN_ROUNDS,
        enough: (!fixed_rounds).then_some(survey::ENOUGH_PRECISION),
        holds_fully: !survey.is_brief(),
        extension: survey::CAPPED_EXTENSION,
    };
    session.run(|session| rounds::run_timed(session, timing))
}
