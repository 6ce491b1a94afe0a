//! The figures of one run of a command.

use super::bill::cpu_of;
use super::devices::device_flushes;
use super::statistics::{estimate, per};
use crate::record::{Estimate, Record, RunFigures, Trial};

pub fn of(trials: &[&Trial], record: &Record) -> RunFigures {
    let each = |figure: &dyn Fn(&Trial) -> Option<f64>| -> Option<Estimate> {
        Some(estimate(trials.iter().map(|trial| figure(trial)).collect::<Option<Vec<_>>>()?))
    };
    RunFigures {
        seconds_per_run: each(&|trial| Some(trial.wall_seconds)),
        seconds_until_on_disk: each(&|trial| Some(trial.wall_seconds + trial.writeback_seconds?)),
        read_bytes_per_run: each(&|trial| Some(cpu_of(trial).own.io?.read_bytes as f64)),
        written_bytes_per_run: each(&|trial| Some(cpu_of(trial).own.io?.write_bytes as f64)),
        flushes_per_run: each(&|trial| flushes(trial, record)),
    }
}

/// Beyond those that the devices make at rest.
pub fn flushes(trial: &Trial, record: &Record) -> Option<f64> {
    let flushes = device_flushes(&trial.hosts.first()?.devices)? as f64;
    let rests = &record.background_io;
    let flushes_at_rest =
        rests.iter().map(|rest| device_flushes(&rest.devices).unwrap_or(0) as f64);
    let background_rate = per(flushes_at_rest.sum(), rests.iter().map(|rest| rest.seconds).sum());
    Some((flushes - background_rate.unwrap_or(0.0) * cpu_of(trial).seconds).max(0.0))
}
