//! What made a record, and what kind of load each of its cases was. A new kind is described here.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Record;
use crate::advice::Command;
use crate::plan::{self, words};

words!(
    #[derive(Default, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "snake_case")]
    Subcommand {
        Survey = "survey",
        #[default]
        Run = "run",
        Layers = "layers",
        Tune = "tune",
        Zones = "zones",
        Files = "files",
        Compare = "compare",
        Watch = "watch",
        Fio = "fio",
    }
);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoadKind {
    /// iotoll's own requests on files, devices or tapes.
    #[default]
    Block,
    /// iotoll's own work on small files. Each I/O is one file.
    Files,
    /// A command that iotoll started. Each trial is one run of it.
    Command,
    /// A program that was already running. Each trial is an interval of it.
    Attached,
    /// Everything on the machine. Each trial is an interval.
    Machine,
}

impl Record {
    /// Returns the command that made the record, whose options its advice must use.
    pub fn advice_command(&self) -> Command {
        match self.settings.subcommand {
            Subcommand::Run if self.cases.iter().all(|case| case.jobs().is_empty()) => Command::Run,
            Subcommand::Run => Command::RunJob,
            Subcommand::Watch if self.load() == LoadKind::Command => Command::WatchRuns,
            Subcommand::Watch => Command::WatchLive,
            Subcommand::Survey => Command::Survey,
            Subcommand::Layers => Command::Layers,
            Subcommand::Tune => Command::Tune,
            Subcommand::Zones => Command::Zones,
            Subcommand::Files => Command::Files,
            Subcommand::Compare => Command::Compare,
            Subcommand::Fio => Command::Fio,
        }
    }
}

impl LoadKind {
    pub fn of(case: &plan::Case) -> Self {
        let has_file_calls = case.workloads.iter().any(|one| one.access.file_calls.is_some());
        match case.command {
            Some(_) => Self::Command,
            None if case.file_work.is_some() || has_file_calls => Self::Files,
            None => Self::Block,
        }
    }

    /// Whether iotoll made the requests itself, so that the case has workloads.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Block | Self::Files)
    }

    /// Whether its trials are intervals that follow each other without a gap.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Attached | Self::Machine)
    }

    /// Whether the load is somebody's program, started or attached to.
    pub fn is_program(self) -> bool {
        matches!(self, Self::Command | Self::Attached)
    }
}
