//! Fits advice to the command that gives it, so that it works as typed.

mod catalogue;

pub use catalogue::*;

use crate::record::{LoadKind, Record, Subcommand};

/// The ways of measuring that differ in the options they take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Survey,
    Run,
    /// `run --job` or `run --like`, whose workload no option can change.
    RunJob,
    Layers,
    Tune,
    Zones,
    Files,
    Compare,
    /// `watch` of a command that it starts.
    WatchRuns,
    /// `watch` of a running program or of the whole machine.
    WatchLive,
    Fio,
}

impl Command {
    pub fn of(record: &Record) -> Self {
        match record.settings.subcommand {
            Subcommand::Survey => Self::Survey,
            Subcommand::Layers => Self::Layers,
            Subcommand::Tune => Self::Tune,
            Subcommand::Zones => Self::Zones,
            Subcommand::Files => Self::Files,
            Subcommand::Compare => Self::Compare,
            Subcommand::Watch if record.load() != LoadKind::Command => Self::WatchLive,
            Subcommand::Watch => Self::WatchRuns,
            Subcommand::Fio => Self::Fio,
            _ if record.cases.iter().any(|case| !case.jobs().is_empty()) => Self::RunJob,
            _ => Self::Run,
        }
    }

    fn makes_block_io(self) -> bool {
        !matches!(self, Self::Files | Self::Compare | Self::WatchRuns | Self::WatchLive)
    }
}

pub struct Advice {
    /// Whole sentences that hold for every command.
    remark: &'static str,
    /// Alternatives, each with the commands that can take it.
    steps: &'static [(&'static [Command], &'static str)],
}

impl Advice {
    pub fn given(&self, record: &Record) -> String {
        self.for_command(Command::of(record))
    }

    pub fn for_command(&self, command: Command) -> String {
        let steps = match (self.steps_for(command), self.steps_for(Command::Run)) {
            (Some(own), _) => format!("{}{}.", own[..1].to_uppercase(), &own[1..]),
            (None, Some(of_run)) if command.makes_block_io() => {
                format!("With `iotoll run`, you can {of_run}.")
            }
            (None, _) => String::new(),
        };
        format!("{} {steps}", self.remark).trim().to_owned()
    }

    /// `a, b, or c`.
    fn steps_for(&self, command: Command) -> Option<String> {
        let steps = self.steps.iter().filter(|(commands, _)| commands.contains(&command));
        let steps: Vec<_> = steps.map(|(_, step)| *step).collect();
        Some(match steps.split_last()? {
            (only, []) => (*only).to_owned(),
            (last, others) => format!("{}, or {last}", others.join(", ")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_gets_its_own_steps_or_is_sent_to_run() {
        let said = |command| RATE_NOT_REACHED.for_command(command);
        assert_eq!(said(Command::Run), "Raise --depth or --threads, or lower --rate.");
        assert_eq!(said(Command::Fio), "Raise `iodepth` or `numjobs`, or ask for a lower `rate`.");
        assert!(said(Command::Survey).starts_with("With `iotoll run`, you can raise --depth"));
        assert_eq!(said(Command::WatchLive), "");
    }
}
