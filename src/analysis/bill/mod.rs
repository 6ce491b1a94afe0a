//! The toll of a case: its own CPU time, that of the processes proved to work for it, and the rise
//! of the kernel's shared work. `docs/toll.md` explains the rules.

mod accounts;
mod helpers;
mod kernel_threads;
mod lines;
mod unproven;

use std::collections::BTreeSet;

pub use accounts::{Account, Standing, cpu_of, outside_ns, unseen_ns};
pub use helpers::{Helpers, followers};
pub use kernel_threads::{Reach, role};
pub use unproven::Unproven;

use super::statistics::{Mean, per};
use crate::record::{Case, CpuCounters, Evidence, IdleWindow, Part, Record, Trial};
use accounts::Samples;

#[derive(Default)]
pub struct Bill {
    /// For each measured trial.
    pub cores: Vec<f64>,
    /// The standard error that the background adds to the mean of `cores`.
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
        let windows = windows_around(&trials, &record.background);
        let has_interrupts = trials.iter().all(|trial| cpu_of(trial).interrupts.is_some());
        let opening = record.background.first().map(|window| &window.cpu);
        let opening = opening.filter(|cpu| cpu.seconds > 0.0);
        let samples = Samples {
            trials: &trials,
            windows: &windows,
            opening,
            has_interrupts,
            is_attached: record.settings.attached,
        };
        let helpers = Helpers::of(case, record.observations.first());
        let mut accounts = accounts::of(case, &samples, &helpers);
        if record.observations.is_empty() {
            unproven::bill_likely_servers(case, &mut accounts);
        }

        let lines = lines::of(&trials, &accounts, record.host.clocks_count_steal);
        let at_rest = |counts: fn(&Account) -> bool| {
            let counted = || accounts.iter().filter(|account| counts(account));
            let sum = |window| counted().map(|account| account.rest_cores[window]).sum();
            (!windows.is_empty()).then(|| Mean::of((0..windows.len()).map(sum)))
        };
        let segment =
            Mean::of(trials.iter().map(|trial| cpu_of(trial).seconds / trial.wall_seconds)).value;
        Some(Self {
            cores: lines.cores(),
            background_error_cores: at_rest(|account| account.is_billed() && !account.is_late)
                .map_or(0.0, |background| background.standard_error * segment),
            background_cores: at_rest(|_| true).map(|background| background.value.max(0.0)),
            parts: lines.parts(case, &trials),
            unproven: unproven::of(&samples, &accounts),
            evidence_sought: helpers.sought,
            accounts,
            windows,
            has_interrupts,
        })
    }

    pub fn unproven_cores(&self) -> f64 {
        self.unproven.iter().fold(0.0, |sum, work| sum + work.cores)
    }

    /// The toll in seconds for each unit of work, where a trial did `units` of it.
    pub fn seconds_per(&self, case: &Case, units: fn(&Trial) -> f64) -> Option<Mean> {
        let seconds =
            case.measured().into_iter().map(|trial| per(trial.wall_seconds, units(trial)));
        let seconds: Vec<_> = seconds.collect::<Option<_>>()?;
        let each =
            Mean::of(self.cores.iter().zip(&seconds).map(|(cores, seconds)| cores * seconds));
        // Noise in the background can outweigh a very short trial, which then tells nothing.
        Some(each.widened(self.background_error_cores * Mean::of(seconds).value))
            .filter(|each| each.value > 0.0)
    }
}

fn windows_around(trials: &[&Trial], background: &[IdleWindow]) -> Vec<CpuCounters> {
    let after = |trial: &&Trial| {
        background.partition_point(|window| window.start_seconds < trial.start_seconds)
    };
    let indexes: BTreeSet<_> =
        trials.iter().map(after).flat_map(|after| [after.saturating_sub(1), after]).collect();
    let windows = indexes.into_iter().filter_map(|index| background.get(index));
    windows.filter(|window| window.cpu.seconds > 0.0).map(|window| window.cpu.clone()).collect()
}

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
