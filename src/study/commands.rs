//! Rounds of other programs, for `watch` and `compare`.

use super::{Recorder, Session, Stop, rounds};
use crate::analysis;
use crate::failure::{Failure, Result};
use crate::plan::compare::CommandCase;
use crate::plan::{Plan, Schedule};
use crate::record::{Case, LoadKind, Observations};
use crate::runner::{CommandRunner, Handling};

pub struct Outcome {
    /// What cut the rounds short.
    pub failure: Option<Failure>,
    pub failed_output: Option<String>,
    /// Of the latest run, unless that never began.
    pub status: Option<u8>,
}

pub fn run(
    cases: &[CommandCase],
    schedule: Schedule,
    handling: Handling,
    recorder: &mut Recorder,
) -> Result<Outcome> {
    let plan = Plan::of_commands(cases, schedule);
    let record = &mut recorder.record;
    record.settings = std::mem::take(&mut record.settings).with_schedule(&plan.schedule);
    let blank = |case: &CommandCase| Case {
        load: LoadKind::Command,
        label: case.label.clone(),
        variant: case.variant.clone(),
        ..Case::default()
    };
    record.cases = cases.iter().map(blank).collect();
    let subject = if let [only] = cases { only.label.as_str() } else { "the commands" };
    let is_watched = handling.is_watched;
    let runner = CommandRunner::new(cases, handling, &recorder.meter)?;
    recorder.observe(Observations::default())?;
    let mut session = Session::new(&plan, runner, subject.to_owned(), recorder);

    let mut outcome = rounds::run(&mut session, plan.schedule.rounds);
    if outcome.is_err() {
        session.measure_background()?;
    }
    session.observe_helpers()?;
    let cleaned = session.recorder.supervise(subject, None, |_, tick| session.runner.finish(tick));
    let status = session.runner.status();
    let cases = &mut session.recorder.record.cases;
    for case in cases.iter_mut() {
        // `failure` describes I/O errors, so it is cleared for commands.
        case.failure = None;
        let has_tape = case.footprint.as_ref().is_some_and(|footprint| footprint.has_tape);
        for trial in &mut case.trials {
            trial.bytes = analysis::charged_bytes(&trial.hosts[0], has_tape);
        }
    }
    let has_ended_well =
        status == Some(0) && cases[0].measured().len() >= plan.schedule.rounds as usize;
    if is_watched && has_ended_well && matches!(outcome, Err(Stop::Interrupted)) {
        outcome = Ok(());
    }
    let failed_output = session.runner.failed_output();
    Ok(Outcome { failure: session.close(outcome).or(cleaned.err()), failed_output, status })
}
