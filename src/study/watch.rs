//! The toll of another program, or of whatever the machine is doing.

use std::time::Duration;

use super::{Recorder, Session, Stop};
use crate::analysis;
use crate::failure::Result;
use crate::plan::Plan;
use crate::record::{Case, Role, Status, Trial};
use crate::runner::CommandRunner;
use crate::sys::signal;

/// Runs the command until its trials are done or it fails, and returns its last exit status.
pub fn command(runner: CommandRunner, label: String, recorder: &mut Recorder) -> Result<u8> {
    let (plan, rounds) = (Plan::of_command(&label), recorder.record.settings.rounds);
    recorder.record.cases = vec![Case { label: label.clone(), ..Case::default() }];
    let mut session = Session::new(&plan, runner, label, recorder);
    let mut has_run = false;
    for round in 1..=rounds {
        let outcome = session.trial(session.trial_spec(0), Role::Measure, round).map(drop);
        let trial = session.recorder.record.cases[0].trials.get_mut(round as usize - 1);
        has_run = trial.map(count_device_io).is_some();
        match outcome {
            Err(Stop::Failed(failure)) => return Err(failure),
            Ok(()) if session.runner.status == 0 => {}
            _ => break,
        }
    }
    session.measure_background()?;
    let mut status = session.runner.status;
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
    count_device_io(&mut trial);
    Ok(trial)
}

/// Another program's requests show only in the devices' counters.
fn count_device_io(trial: &mut Trial) {
    (trial.ios, trial.bytes) = analysis::device_totals(&trial.hosts[0].devices);
}
