//! The toll of another program, or of whatever the machine is doing.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use rustix::process::Rlimit;

use super::Recorder;
use crate::analysis;
use crate::failure::Result;
use crate::meter::Load;
use crate::record::{Case, HostCounters, Status, Trial};
use crate::runner::CommandLoad;
use crate::sys::{process, signal};

/// A command's length is not known beforehand; the background is measured as for one this long.
const GUESSED_COMMAND_TIME: Duration = Duration::from_secs(2);

pub struct Watched<'a> {
    pub program: &'a OsString,
    pub arguments: &'a [OsString],
    pub trials: u32,
    pub syncs: bool,
    /// The limit that the command is to inherit.
    pub open_files: Rlimit,
}

impl Watched<'_> {
    fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        process::disinherit(command.args(self.arguments), self.open_files);
        command
    }
}

/// Runs the command until its trials are done or it fails, and returns its last exit status.
pub fn command(watched: &Watched, label: String, recorder: &mut Recorder) -> Result<u8> {
    let (mut status, mut time, activity) = (0, GUESSED_COMMAND_TIME, (label.as_str(), Some(0)));
    recorder.record.cases = vec![Case { label: label.clone(), ..Case::default() }];
    for round in 1..=watched.trials {
        let mut load = CommandLoad::new(watched.command(), watched.syncs);
        recorder.supervise(activity, |_, tick| load.prepare(tick))?;
        recorder.measure_background(time)?;
        if let Some(signal) = signal::interrupted() {
            status = 128 + signal as u8;
            break;
        }
        let start_seconds = recorder.elapsed().as_secs_f64();
        let resumptions = signal::resumptions();
        let host = recorder.supervise(activity, |meter, tick| meter.measure(&mut load, tick))?;
        (status, time) = (load.status, load.wall);
        recorder.record.cases[0].trials.push(Trial {
            cut_short: status != 0,
            suspended: signal::resumptions() != resumptions,
            ..trial(round, start_seconds, time.as_secs_f64(), host)
        });
        if status != 0 || signal::interrupted().is_some() {
            break;
        }
    }
    recorder.measure_background(time)?;
    let case = &mut recorder.record.cases[0];
    let complete = status == 0 && case.trials.len() == watched.trials as usize;
    (case.status, case.reason) = match status {
        _ if complete => (Status::Done, None),
        _ if signal::interrupted().is_some() => (Status::Partial, Some("interrupted".to_owned())),
        _ => (Status::Failed, Some(format!("the command exited with status {status}"))),
    };
    recorder.record.complete = complete;
    Ok(status)
}

/// One interval of the whole machine. Nothing is taken out as background, since all of it is.
pub fn machine(round: u32, interval: Duration, recorder: &mut Recorder) -> Result<Trial> {
    let start_seconds = recorder.elapsed().as_secs_f64();
    let host = recorder.meter.measure_background(interval, &mut |_| ())?;
    Ok(Trial {
        cut_short: signal::interrupted().is_some(),
        ..trial(round, start_seconds, host.cpu.seconds, host)
    })
}

fn trial(round: u32, start_seconds: f64, wall_seconds: f64, host: HostCounters) -> Trial {
    let (ios, bytes) = analysis::moved_by(&host.devices);
    Trial { round, start_seconds, wall_seconds, ios, bytes, hosts: vec![host], ..Trial::default() }
}
