//! The toll of another program, or of whatever the machine is doing.

use std::time::Duration;

use super::{Recorder, Session, Stop};
use crate::analysis;
use crate::failure::Result;
use crate::plan::Plan;
use crate::record::{Case, Observations, Role, Status, Trial};
use crate::runner::{CommandRunner, Program};
use crate::sys::signal;

/// Runs the command until its trials are done or it fails, and returns its last exit status.
pub fn command(program: Program, label: String, recorder: &mut Recorder) -> Result<u8> {
    let (plan, rounds) = (Plan::of_command(&label), recorder.record.settings.rounds);
    recorder.record.cases = vec![Case { label: label.clone(), ..Case::default() }];
    let runner = CommandRunner::new(program, &recorder.meter);
    recorder.observe(Observations::default())?;
    let mut session = Session::new(&plan, runner, label.clone(), recorder);
    let mut has_run = false;
    for round in 1..=rounds {
        let outcome = session.trial(session.trial_spec(0), Role::Measure, round).map(drop);
        let trial = session.recorder.record.cases[0].trials.get_mut(round as usize - 1);
        let has_tape = session.runner.open_files.has_tape();
        has_run = trial.map(|trial| count_own_io(trial, has_tape)).is_some();
        match outcome {
            Err(Stop::Failed(failure)) => return Err(failure),
            Ok(()) if session.runner.status == 0 => {}
            _ => break,
        }
    }
    session.measure_background()?;
    let CommandRunner { open_files, wake_ups, mut status, .. } = session.runner;
    let layers = recorder.supervise(&label, None, |_, _| open_files.layers());
    recorder.find_servers(&label, &Vec::from_iter(&layers))?;
    let wake_ups = wake_ups.map(|tracer| tracer.counts());
    recorder.observe(Observations { wake_ups, ..Observations::default() })?;
    let case = &mut recorder.record.cases[0];
    let complete = status == 0 && case.trials.len() == rounds as usize;
    if complete {
        case.status = Status::Done;
    } else if let Some(signal) = signal::interrupted() {
        case.reason = Some("interrupted".to_owned());
        if !has_run {
            status = 128 + signal as u8;
        }
    } else {
        case.status = Status::Failed;
        case.reason = Some(format!("the command exited with status {status}"));
    }
    recorder.record.complete = complete;
    Ok(status)
}

/// One interval of the whole machine. Nothing is taken out as background, since all of it is.
pub fn machine(round: u32, interval: Duration, recorder: &mut Recorder) -> Result<Trial> {
    let start_seconds = recorder.elapsed().as_secs_f64();
    let host = recorder.meter.measure_background(interval, &mut |_| ())?;
    let mut trial = Trial {
        round,
        start_seconds,
        wall_seconds: host.cpu.seconds,
        cut_short: signal::interrupted().is_some(),
        hosts: vec![host],
        ..Trial::default()
    };
    (trial.ios, trial.bytes) = analysis::device_totals(&trial.hosts[0].devices);
    Ok(trial)
}

fn count_own_io(trial: &mut Trial, has_tape: bool) {
    (trial.ios, trial.bytes) = analysis::command_totals(&trial.hosts[0], has_tape);
}
