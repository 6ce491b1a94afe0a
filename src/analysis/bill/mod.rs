//! The toll of a case: its own CPU time, that of the processes proved to work for it, and the rise
//! of the kernel's shared work. `docs/toll.md` explains the rules.

mod accounts;
mod doubt;
mod helpers;
mod kernel_threads;
mod lines;
mod other_io;
mod unproven;

use std::collections::BTreeSet;

pub use accounts::{Account, Standing, cpu_of, is_next_to_idle, outside_ns, unseen_ns};
pub use helpers::{Helpers, followers};
pub use kernel_threads::{Reach, role};
pub use unproven::Unproven;

use super::statistics::Mean;
use crate::record::{Case, CpuCounters, Evidence, LeftOut, LoadKind, Part, Record, Trial};
use accounts::Samples;

#[derive(Default)]
pub struct Bill {
    /// For each measured trial.
    pub cores: Vec<f64>,
    /// Why the toll cannot be given, if it cannot. `cores` is then only a rough guide.
    pub left_out: Option<LeftOut>,
    /// The standard error that other programs' work adds to the mean of `cores`.
    pub background_error_cores: f64,
    pub background_cores: Option<f64>,
    pub parts: Vec<Part>,
    pub unproven: Vec<Unproven>,
    pub evidence_sought: Vec<Evidence>,
    /// Everything outside iotoll, billed or not.
    pub accounts: Vec<Account>,
    /// The idle windows on either side of the trials.
    pub windows: Vec<CpuCounters>,
    pub has_interrupts: bool,
}

impl Bill {
    /// `record` is that of one machine. The case need not be among its own.
    pub fn of(case: &Case, record: &Record) -> Option<Self> {
        let trials = Some(case.measured()).filter(|trials| !trials.is_empty())?;
        let rests = rests_around(&trials, record);
        let selection = other_io::select(case, &trials, &rests);
        let kept = rests.iter().zip(&selection.rests).filter(|(_, is_kept)| **is_kept);
        let windows = Vec::from_iter(kept.map(|((cpu, _), _)| (*cpu).clone()));
        let has_interrupts = trials.iter().all(|trial| cpu_of(trial).interrupts.is_some());
        let opening = record.background.first().map(|window| &window.cpu);
        let opening = opening.filter(|cpu| cpu.seconds > 0.0);
        let samples = Samples {
            trials: &trials,
            kept: &selection.trials,
            windows: &windows,
            opening,
            has_interrupts,
            is_attached: record.load() == LoadKind::Attached,
        };
        let helpers = Helpers::of(case, record.observations.first());
        let mut accounts = accounts::of(case, &samples, &helpers);
        if record.observations.is_empty() {
            unproven::bill_likely_servers(case, &mut accounts);
        }

        let lines = lines::of(&trials, &accounts, record.host.clocks_count_steal);
        let at_rest = |window| accounts.iter().map(|account| account.rest_cores[window]).sum();
        let background_cores = Mean::of((0..windows.len()).map(at_rest)).value;
        let (cores, unproven) = (lines.cores(), unproven::of(case, &samples, &accounts));
        let toll = doubt::Toll {
            cores: over_time(&trials, &cores).value,
            error_cores: doubt::error_cores(&samples, &accounts, selection.mismatch_cores),
            accounts: &accounts,
            unproven: &unproven,
        };
        Some(Self {
            left_out: doubt::left_out(case, &samples, &toll),
            background_error_cores: toll.error_cores,
            background_cores: (!windows.is_empty()).then(|| background_cores.max(0.0)),
            parts: lines.parts(case, &trials),
            cores,
            unproven,
            evidence_sought: helpers.sought,
            accounts,
            windows,
            has_interrupts,
        })
    }

    pub fn unproven_cores(&self) -> f64 {
        self.unproven.iter().fold(0.0, |sum, work| sum + work.cores)
    }

    /// The toll in cores, unless it is left out.
    pub fn mean_cores(&self, case: &Case) -> Option<Mean> {
        let cores = over_time(&case.measured(), &self.cores).widened(self.background_error_cores);
        Some(cores).filter(|_| self.left_out.is_none())
    }

    /// The toll in seconds for each unit of work, where the measured trials did `units` of it.
    pub fn seconds_per(&self, case: &Case, units: impl IntoIterator<Item = f64>) -> Option<Mean> {
        let (trials, units) = (case.measured(), Vec::from_iter(units));
        let walls = || trials.iter().map(|trial| trial.wall_seconds);
        let seconds = walls().zip(&self.cores).map(|(wall, cores)| wall * cores);
        let each = Mean::per_unit(seconds.zip(units.iter().copied()))?;
        let wall_for_each = Mean::per_unit(walls().zip(units))?.value;
        Some(each.widened(self.background_error_cores * wall_for_each))
            .filter(|each| each.value > 0.0 && self.left_out.is_none())
    }
}

/// The mean of a rate in each trial, weighted by the trials' lengths.
fn over_time(trials: &[&Trial], rates: &[f64]) -> Mean {
    let amounts = trials
        .iter()
        .zip(rates)
        .map(|(trial, rate)| (rate * trial.wall_seconds, trial.wall_seconds));
    Mean::per_unit(amounts).unwrap_or(Mean::of([0.0]))
}

/// The rests on either side of the trials, as far as they ended with the same flush.
pub fn rests_around<'a>(trials: &[&Trial], record: &'a Record) -> Vec<other_io::Rest<'a>> {
    let (background, mut indexes) = (&record.background, BTreeSet::new());
    for trial in trials {
        let after = background.partition_point(|window| window.start_seconds < trial.start_seconds);
        let is_alike = |index: &usize| {
            let window = background.get(*index).map(|window| &window.cpu);
            window.is_some_and(|cpu| {
                cpu.seconds > 0.0 && cpu.flush_scope == cpu_of(trial).flush_scope
            })
        };
        indexes.extend([after.saturating_sub(1), after].into_iter().filter(is_alike));
    }
    // Under MPI, only one host's devices are saved.
    let has_devices = record.background_io.len() == background.len();
    let devices = |index: usize| has_devices.then(|| &record.background_io[index].devices[..]);
    indexes.into_iter().map(|index| (&background[index].cpu, devices(index))).collect()
}

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
