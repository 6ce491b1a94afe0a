//! Rounds of other programs, for `watch` and `compare`.

use super::{Recorder, Session, Stop, StudyResult, rounds};
use crate::meter::Subject;
use crate::plan::Plan;
use crate::runner::{CommandRunner, Handling};

/// Leaves in `failed_output` the end of what a command printed before it failed.
pub fn run(
    plan: &Plan,
    handling: Handling,
    recorder: &mut Recorder,
    failed_output: &mut Option<String>,
) -> StudyResult {
    let is_watched = handling.is_watched;
    recorder.trace(Subject::Commands);
    let runner = CommandRunner::new(plan, handling, &recorder.meter)?;
    let (mut status, mut cleaned) = (None, Ok(()));
    let outcome = Session::new(plan, &[], runner, recorder)?.run(|session| {
        let outcome = rounds::run(session);
        if outcome.is_err() {
            session.measure_background()?;
        }
        session.note_footprints()?;
        cleaned = session.recorder.supervise(None, |_, tick| session.runner.finish(tick));
        (status, *failed_output) = (session.runner.status(), session.runner.failed_output());
        let runs = session.recorder.record.cases[0].measured().len() as u32;
        // A watched command may take a signal in its stride.
        let has_ended_well = is_watched && status == Some(0) && runs >= plan.schedule.rounds;
        if has_ended_well && matches!(outcome, Err(Stop::Interrupted)) { Ok(()) } else { outcome }
    });
    if is_watched {
        recorder.watched_status = status;
        recorder.has_results = status.is_some() || !matches!(outcome, Err(Stop::Failed(_)));
    }
    match outcome {
        // The status that is passed on tells of the command's failure.
        Err(Stop::Failed(_)) if recorder.watched_status > Some(0) => Ok(()),
        Err(Stop::Failed(_)) => outcome,
        _ => cleaned.map_err(Stop::from).and(outcome),
    }
}
