//! The counters that a bill is made from: a case's measured trials, and the rests around them.

use super::counters::{cpu_of, rests_around};
use super::{other_io, traced};
use crate::analysis::machine::Machine;
use crate::record::{Case, Caused, CpuCounters, Trial};

pub struct Readings<'a> {
    pub case: &'a Case,
    pub trials: Vec<&'a Trial>,
    /// For each trial, whether it is free of a burst of others' I/O, which would hide what the
    /// kernel did for the load.
    pub is_quiet: Vec<bool>,
    /// Only the rests that are free of such bursts are kept.
    pub rests: Vec<&'a CpuCounters>,
    /// By how many cores others' I/O may still differ between the quiet trials and those rests.
    pub mismatch_cores: f64,
    /// The invocation's first rest, which came before any of its I/O.
    pub first_rest: Option<&'a CpuCounters>,
    /// Whether interrupts were timed in every trial.
    pub has_interrupts: bool,
    /// Whether the trace has told the load's work from that of others.
    pub is_traced: bool,
}

impl<'a> Readings<'a> {
    pub fn of(case: &'a Case, trials: Vec<&'a Trial>, machine: &'a Machine) -> Option<Self> {
        let trials = Some(trials).filter(|trials| !trials.is_empty())?;
        let rests = rests_around(&trials, machine);
        let is_traced = traced::caused(case, &trials).is_some();
        let quiet = match is_traced {
            true => other_io::Selection::all(trials.len(), rests.len()),
            false => other_io::select(case, &trials, &rests),
        };
        let rests = rests.into_iter().zip(quiet.rests).filter(|(_, is_quiet)| *is_quiet);
        let first_rest = machine.background.first().map(|window| &window.cpu);
        Some(Self {
            case,
            is_quiet: quiet.trials,
            rests: rests.map(|((cpu, _), _)| cpu).collect(),
            mismatch_cores: quiet.mismatch_cores,
            first_rest: first_rest.filter(|cpu| cpu.seconds > 0.0),
            has_interrupts: trials.iter().all(|trial| cpu_of(trial).interrupts.is_some()),
            is_traced,
            trials,
        })
    }

    /// Returns what the load caused in each trial, if it is billed from the trace.
    pub fn caused(&self) -> impl Iterator<Item = &'a Caused> {
        self.in_trials().flat_map(|cpu| &cpu.caused).filter(|_| self.is_traced)
    }

    pub fn in_trials(&self) -> impl Iterator<Item = &'a CpuCounters> {
        self.trials.iter().map(|trial| cpu_of(trial))
    }
}
