//! The toll of a case: its own CPU time, and the work that the trace followed back to it. Without a
//! trace, that work is found by experiment: the processes proved to work for it, and the rise of the
//! kernel's shared work. `docs/toll.md` explains the rules.
//!
//! The bill is made in steps, each in a file of its own:
//! 1. `readings` picks the trials and the rests around them, and `traced` the method.
//! 2. `helpers` and `kernel_threads` decide who works for the load.
//! 3. `accounts` gives the time of everyone who ran, less their background.
//! 4. `parts` adds up the accounts that are billed.
//! 5. `unproven` and `doubt` decide whether that sum can be given.

mod accounts;
mod counters;
mod doubt;
mod helpers;
mod kernel_threads;
mod other_io;
mod parts;
mod readings;
mod traced;
mod unproven;

pub use accounts::{Account, is_next_to_idle};
pub use counters::{cpu_of, outside_ns, rests_around, unseen_ns};
pub use helpers::{Helpers, followers};
pub use kernel_threads::{ThreadFilter, role};
use readings::Readings;
pub use traced::caused;
use unproven::Unproven;

use super::machine::Machine;
use super::statistics::Mean;
use crate::record::{Case, CpuCounters, LeftOut, Part, Trial};

#[derive(Default)]
pub struct Bill {
    /// The toll in each measured trial.
    pub cores: Vec<f64>,
    /// Why the toll cannot be given, if it cannot. `cores` is then only a rough guide.
    pub left_out: Option<LeftOut>,
    /// The standard error that other programs' work adds to the mean of `cores`.
    pub background_error_cores: f64,
    pub background_cores: Option<f64>,
    pub parts: Vec<Part>,
    pub unproven: Vec<Unproven>,
    /// Everything that ran, billed or not.
    pub accounts: Vec<Account>,
    /// The rests that the background was measured in.
    pub rests: Vec<CpuCounters>,
    pub has_interrupts: bool,
    pub is_traced: bool,
}

impl Bill {
    pub fn of(case: &Case, machine: &Machine) -> Option<Self> {
        Self::of_trials(case, case.measured(), machine)
    }

    /// Bills some of the case's trials, whatever their role.
    pub fn of_trials(case: &Case, trials: Vec<&Trial>, machine: &Machine) -> Option<Self> {
        let readings = Readings::of(case, trials, machine)?;
        let helpers = Helpers::of(case, machine.observations.first());
        let helpers = if readings.is_traced { helpers.beside_trace(&readings) } else { helpers };
        let accounts = accounts::of(&readings, &helpers);
        let billed = parts::billed(&readings, &accounts, machine.host.clocks_count_steal);
        let cores = accounts::sum(&billed, |account| &account.excess_cores);
        let at_rest = accounts::sum(&accounts, |account| &account.rest_cores);
        let mut bill = Self {
            cores,
            left_out: None,
            background_error_cores: doubt::error_cores(&readings, &accounts),
            background_cores: (!at_rest.is_empty()).then(|| Mean::of(at_rest).value.max(0.0)),
            parts: parts::of(&readings, &billed),
            unproven: unproven::of(&readings, &accounts),
            accounts,
            rests: readings.rests.iter().copied().cloned().collect(),
            has_interrupts: readings.has_interrupts,
            is_traced: readings.is_traced,
        };
        bill.left_out = doubt::left_out(&readings, &bill);
        Some(bill)
    }

    pub fn unproven_cores(&self) -> f64 {
        self.unproven.iter().fold(0.0, |sum, work| sum + work.cores)
    }

    /// Returns the toll in cores, unless it is left out.
    pub fn mean_cores(&self, trials: &[&Trial]) -> Option<Mean> {
        let cores = over_time(trials, &self.cores).widened(self.background_error_cores);
        Some(cores).filter(|_| self.left_out.is_none())
    }

    /// Returns the toll in seconds for each unit of work, where the measured trials did `units` of it.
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

/// Returns the mean of a rate in each trial, weighted by the trials' lengths.
fn over_time(trials: &[&Trial], rates: &[f64]) -> Mean {
    let amounts = trials
        .iter()
        .zip(rates)
        .map(|(trial, rate)| (rate * trial.wall_seconds, trial.wall_seconds));
    Mean::per_unit(amounts).unwrap_or(Mean::of([0.0]))
}

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
