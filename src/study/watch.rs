//! Intervals of what runs anyway: the whole machine, or one program on it.

use std::time::Duration;

use super::Recorder;
use crate::analysis;
use crate::failure::Result;
use crate::meter::{Measured, Observer};
use crate::record::{HostCounters, Trial};
use crate::runner::AttachedLoad;
use crate::sys::signal;

/// Nothing is taken out as background, since all of it is. `devices` names those that count, if not all.
pub fn machine(
    round: u32,
    interval: Duration,
    devices: &[String],
    recorder: &mut Recorder,
) -> Result<Trial> {
    let start_seconds = recorder.elapsed().as_secs_f64();
    let host = recorder.meter.measure_background(interval, None, &mut |_| ())?;
    let mut trial = trial(round, start_seconds, host);
    trial.keep_devices(devices);
    (trial.ios, trial.bytes) = analysis::device_totals(&trial.hosts[0].devices);
    Ok(trial)
}

/// With `--why`, the samples go to the record's one case.
pub fn attached(
    round: u32,
    load: &mut AttachedLoad,
    devices: &[String],
    recorder: &mut Recorder,
) -> Result<Trial> {
    let start_seconds = recorder.elapsed().as_secs_f64();
    let observer = recorder.record.settings.why.then_some(Observer::Profiler);
    let Measured { host, profile, .. } = recorder.meter.measure(load, observer, &mut |_| ())?;
    recorder.record.cases[0].add_profiles(Vec::from_iter(profile));
    let wall_seconds = load.counted_time.as_secs_f64();
    let mut trial = Trial { wall_seconds, ..trial(round, start_seconds, host) };
    trial.bytes = analysis::charged_bytes(&trial.hosts[0], load.files.has_tape());
    trial.keep_devices(devices);
    Ok(trial)
}

fn trial(round: u32, start_seconds: f64, host: HostCounters) -> Trial {
    let wall_seconds = host.cpu.seconds;
    let cut_short = signal::interrupted().is_some();
    Trial { round, start_seconds, wall_seconds, cut_short, hosts: vec![host], ..Trial::default() }
}
