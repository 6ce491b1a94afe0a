//! Other programs, as loads for the meter.

mod cold;
mod history;
mod input;
mod launcher;
mod load;
mod output;
mod process;
mod writeback;

use std::collections::BTreeSet;

use history::History;
pub use launcher::Handling;
use launcher::Launcher;
use load::CommandLoad;

use super::factory::{LoadFactory, TrialLoad, TrialSpec};
use crate::failure::Result;
use crate::meter::{Meter, OnProgress};
use crate::plan::Plan;
use crate::plan::compare::{CommandCase, OutputChoice};
use crate::record::Footprint;
use crate::sys::signal;
use crate::target::{FlushScope, UsedFiles};

/// Runs one command in each trial, once or several times.
pub struct CommandRunner<'a> {
    cases: Vec<&'a CommandCase>,
    /// Each case has one history.
    histories: Vec<History>,
    launcher: Launcher,
    /// The cases that are set up, and not yet cleaned up. They all have the same setup.
    set_up: BTreeSet<usize>,
}

impl<'a> CommandRunner<'a> {
    pub fn new(plan: &'a Plan, handling: Handling, meter: &Meter) -> Result<Self> {
        let cases = Vec::from_iter(plan.cases.iter().filter_map(|case| case.command.as_ref()));
        let history = |case: &CommandCase| {
            let mut named = case.named_paths();
            if let OutputChoice::File(path) = &case.output {
                named.push(path.clone());
            }
            let server_pids = meter.server.iter().flat_map(|(server, _)| server.pids()).collect();
            History { files: UsedFiles::new(named), server_pids, ..History::default() }
        };
        let histories = cases.iter().copied().map(history).collect();
        Ok(Self { cases, histories, launcher: Launcher::new(handling)?, set_up: BTreeSet::new() })
    }

    pub fn status(&self) -> Option<u8> {
        self.launcher.status
    }

    pub fn failed_output(&self) -> Option<String> {
        self.launcher.failed_output.clone()
    }

    fn clean_up(&mut self, tick: OnProgress) -> Result<()> {
        let mut seen = BTreeSet::new();
        let cleanups = std::mem::take(&mut self.set_up)
            .into_iter()
            .filter_map(|case| self.cases[case].cleanup.as_deref());
        let outcomes = cleanups
            .filter(|text| seen.insert(*text))
            .map(|text| self.launcher.run_untimed("--cleanup", text, None, tick));
        outcomes.collect::<Vec<_>>().into_iter().collect()
    }

    /// Cleans up, and after an interruption leaves no process of a comparison behind.
    pub fn finish(&mut self, tick: OnProgress) -> Result<()> {
        let outcome = self.clean_up(tick);
        if signal::interrupted().is_some() && !self.launcher.handling.is_watched {
            self.launcher.descendants.end_disowned_too();
        }
        outcome
    }
}

impl LoadFactory for CommandRunner<'_> {
    /// One setup may undo another, so a case that follows one with another setup is set up again.
    fn fill(&mut self, case: usize, tick: OnProgress) -> Result<()> {
        let setup = &self.cases[case].setup;
        if self.set_up.iter().all(|&known| self.cases[known].setup != *setup) {
            self.clean_up(tick)?;
            if signal::interrupted().is_some() {
                return Ok(());
            } else if let Some(text) = setup {
                self.launcher.run_untimed("--setup", text, None, tick)?;
            }
        }
        self.set_up.insert(case);
        Ok(())
    }

    fn load(&mut self, spec: TrialSpec) -> Box<dyn TrialLoad + '_> {
        let (case, history) = (self.cases[spec.case], &mut self.histories[spec.case]);
        Box::new(CommandLoad::new(case, history, &mut self.launcher, spec))
    }

    fn may_repeat(&self, _: usize) -> bool {
        self.launcher.handling.may_repeat
    }

    fn flush_scope(&self, case: usize) -> Option<FlushScope> {
        self.launcher.handling.syncs.then(|| self.histories[case].files.changed.clone())
    }

    fn is_light(&self, case: usize) -> bool {
        self.histories[case].is_light
    }

    /// A command that has yet to run is taken to be like the others.
    fn needs_own_rest(&self, case: usize) -> bool {
        let is_plain =
            self.cases[case].setup.is_none() && !self.cases[case].has_steps_between_runs();
        let mut known = self.histories.iter().filter(|history| history.has_run()).peekable();
        let are_others_light = known.peek().is_some() && known.all(|history| history.is_light);
        !(self.is_light(case) || is_plain && !self.histories[case].has_run() && are_others_light)
    }

    fn footprint(&self, case: usize) -> Option<Footprint> {
        Some(self.histories[case].files.footprint())
    }
}
