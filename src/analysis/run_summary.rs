//! The figures of one run of a command.

use super::bill::{caused, rests_around};
use super::devices::program_flushes;
use super::machine::Machine;
use super::program_io::Moved;
use super::statistics::{Mean, median, per};
use crate::record::{Case, LeftOut, LeftOutCause, LeftOutFigure, RunFigures};

/// A figure is left out if others' I/O can have added more than this share to it.
const TOLERATED_SHARE: f64 = 0.15;
/// Others may always write this much in a run.
const TOLERATED_BYTES: f64 = 256.0 * 1024.0;
/// Others may always make this many flushes in a run.
const TOLERATED_FLUSHES: f64 = 1.0;

/// `moved` is `None` where the bytes are not known.
pub fn of(case: &Case, moved: Option<&[Moved]>, machine: &Machine) -> (RunFigures, Vec<LeftOut>) {
    let (trials, mut left_out) = (case.measured(), Vec::new());
    let per_run = |amounts: Vec<f64>| {
        let runs = trials.iter().map(|trial| f64::from(trial.run_count()));
        Mean::per_unit(amounts.into_iter().zip(runs)).map(Mean::estimate)
    };
    let mut known = |figure, values: Result<Option<Vec<f64>>, LeftOutCause>| {
        values
            .inspect_err(|cause| left_out.push(LeftOut::new(figure, *cause)))
            .ok()
            .flatten()
            .and_then(per_run)
    };
    let bytes = |bytes: fn(&Moved) -> f64| per_run(moved?.iter().map(bytes).collect());
    let written_bytes_per_run = bytes(|moved| moved.written_bytes);
    let on_disk =
        seconds_until_on_disk(case, written_bytes_per_run.map_or(0.0, |bytes| bytes.mean), machine);
    let figures = RunFigures {
        runs: Some(trials.iter().map(|trial| trial.run_count()).sum()),
        seconds_per_run: per_run(trials.iter().map(|trial| trial.wall_seconds).collect()),
        seconds_until_on_disk: known(LeftOutFigure::UntilOnDisk, on_disk),
        read_bytes_per_run: bytes(|moved| moved.read_bytes),
        written_bytes_per_run,
        flushes_per_run: known(LeftOutFigure::Flushes, flushes(case, machine)),
    };
    (figures, left_out)
}

/// The closing flush also writes out what others have left on the same filesystems.
fn seconds_until_on_disk(
    case: &Case,
    written_bytes: f64,
    machine: &Machine,
) -> Result<Option<Vec<f64>>, LeftOutCause> {
    let trials = case.measured();
    if case.footprint.as_ref().is_some_and(|footprint| footprint.changed_fuse) {
        return Err(LeftOutCause::HeldByDaemon);
    }
    let rests = rests_around(&trials, machine).into_iter();
    let rates = rests.filter_map(|(cpu, _)| per(cpu.written_back_bytes? as f64, cpu.seconds));
    let seconds = Mean::of(trials.iter().map(|trial| trial.wall_seconds)).value;
    let is_flushed = case.footprint.as_ref().is_some_and(|footprint| footprint.changed_files);
    let others_bytes = median(rates).filter(|_| is_flushed).unwrap_or(0.0) * seconds;
    let each: Option<Vec<_>> =
        trials.iter().map(|trial| Some(trial.wall_seconds + trial.writeback_seconds?)).collect();
    let flush_seconds =
        Mean::of(trials.iter().map(|trial| trial.writeback_seconds.unwrap_or(0.0))).value;
    let is_mixed = flush_seconds > TOLERATED_SHARE * seconds
        && others_bytes > TOLERATED_BYTES.max(TOLERATED_SHARE * written_bytes);
    if is_mixed { Err(LeftOutCause::OtherIo) } else { Ok(each) }
}

/// Returns the flushes in each measured trial, beyond those that the devices make at rest.
pub fn flushes(case: &Case, machine: &Machine) -> Result<Option<Vec<f64>>, LeftOutCause> {
    let trials = case.measured();
    if let Some(all) = caused(case, &trials).filter(|all| all.iter().any(|one| one.io.requests > 0))
    {
        return Ok(Some(all.iter().map(|one| one.io.flushes - one.closing_flushes).collect()));
    }
    let at_rest = rests_around(&trials, machine).into_iter().map(|(cpu, devices)| {
        (program_flushes(case, devices.unwrap_or_default()).unwrap_or(0) as f64, cpu.seconds)
    });
    let rate = Mean::per_unit(at_rest).map_or(0.0, |rate| rate.value);
    let counts = trials.iter().map(|trial| program_flushes(case, &trial.hosts.first()?.devices));
    if counts.clone().all(|count| count.is_none()) {
        return Ok(None);
    }
    // No device shows in a run that left them all alone.
    let counts = Vec::from_iter(counts.map(|count| count.unwrap_or(0) as f64));
    let others = Vec::from_iter(trials.iter().map(|trial| rate * trial.wall_seconds));
    let mean = |all: &[f64]| Mean::of(all.iter().copied()).value;
    if mean(&others) > TOLERATED_FLUSHES.max(TOLERATED_SHARE * mean(&counts)) {
        return Err(LeftOutCause::OtherIo);
    }
    Ok(Some(counts.iter().zip(others).map(|(count, others)| (count - others).max(0.0)).collect()))
}
