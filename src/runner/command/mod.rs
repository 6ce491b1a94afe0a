//! Other programs, as loads for the meter.

mod cold;
mod launcher;
mod load;
mod output;
mod process;

use std::collections::BTreeSet;

pub use launcher::Handling;
use launcher::Launcher;
use load::{CommandLoad, Shared};

use super::HelperSigns;
use super::factory::{LoadFactory, TrialLoad, TrialSpec};
use crate::failure::Result;
use crate::meter::{Meter, OnProgress};
use crate::plan::compare::CommandCase;
use crate::sys::signal;

/// Runs one command in each trial.
pub struct CommandRunner<'a> {
    cases: &'a [CommandCase],
    shared: Shared,
    /// The cases that are set up, and not yet cleaned up.
    set_up: BTreeSet<usize>,
    /// Whether only one case can be set up at a time.
    takes_turns: bool,
    /// The cases whose standard output is thrown away, as they print too much.
    silenced: BTreeSet<usize>,
}

impl<'a> CommandRunner<'a> {
    pub fn new(cases: &'a [CommandCase], handling: Handling, meter: &Meter) -> Result<Self> {
        let (launcher, signs) = (Launcher::new(handling)?, Some(HelperSigns::new(meter)));
        Ok(Self {
            cases,
            shared: Shared { launcher, signs, has_tape: false, status: None },
            set_up: BTreeSet::new(),
            takes_turns: cases.iter().any(|a| cases.iter().any(|b| a.differs_only_in_setup(b))),
            silenced: BTreeSet::new(),
        })
    }

    /// Of the latest run as a shell would report it, unless that never began.
    pub fn status(&self) -> Option<u8> {
        self.shared.status
    }

    pub fn has_tape(&self) -> bool {
        self.shared.has_tape
    }

    pub fn failed_output(&self) -> Option<String> {
        self.shared.launcher.failed_output.clone()
    }

    /// A setup that several cases share runs once.
    fn set_up(&mut self, case: usize, tick: OnProgress) -> Result<()> {
        let setup = &self.cases[case].setup;
        if self.set_up.iter().all(|&known| self.cases[known].setup != *setup) {
            if self.takes_turns {
                self.clean_up(tick)?;
            }
            if signal::interrupted().is_some() {
                return Ok(());
            } else if let Some(text) = setup {
                self.shared.launcher.run_untimed("--setup", text, tick)?;
            }
        }
        self.set_up.insert(case);
        Ok(())
    }

    fn clean_up(&mut self, tick: OnProgress) -> Result<()> {
        let mut seen = BTreeSet::new();
        let cleanups = std::mem::take(&mut self.set_up)
            .into_iter()
            .filter_map(|case| self.cases[case].cleanup.as_deref());
        let outcomes = cleanups
            .filter(|text| seen.insert(*text))
            .map(|text| self.shared.launcher.run_untimed("--cleanup", text, tick));
        outcomes.collect::<Vec<_>>().into_iter().collect()
    }

    /// Cleans up, and after an interruption leaves no process of a comparison behind.
    pub fn finish(&mut self, tick: OnProgress) -> Result<()> {
        let outcome = self.clean_up(tick);
        if signal::interrupted().is_some() && !self.shared.launcher.handling.is_watched {
            self.shared.launcher.descendants.end_disowned_too();
        }
        outcome
    }
}

impl LoadFactory for CommandRunner<'_> {
    fn fill(&mut self, case: usize, tick: OnProgress) -> Result<()> {
        if self.takes_turns {
            self.set_up(case, tick)
        } else if self.set_up.is_empty() {
            (0..self.cases.len()).try_for_each(|case| self.set_up(case, tick))
        } else {
            Ok(())
        }
    }

    fn load(&mut self, spec: TrialSpec) -> Box<dyn TrialLoad + '_> {
        let keeps_stdout = !self.silenced.contains(&spec.case);
        Box::new(CommandLoad::new(
            &self.cases[spec.case],
            &mut self.shared,
            keeps_stdout,
            spec.is_sampled,
        ))
    }

    fn may_repeat(&self, _: usize) -> bool {
        self.shared.launcher.handling.may_repeat
    }

    fn spoilt_own_trial(&mut self, case: usize) -> bool {
        let output = self.shared.launcher.output.as_ref();
        output.is_some_and(|output| output.is_too_long_to_time()) && self.silenced.insert(case)
    }

    fn take_helper_signs(&mut self) -> Option<HelperSigns> {
        self.shared.signs.take()
    }
}
