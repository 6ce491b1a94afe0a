//! The options of a gate, and the exit status that its verdict earns.

use clap::Args;

use super::Status;
use crate::analysis::gate::{self, Outcome};
use crate::failure::{Failure, Kind, Result};
use crate::plan::{MetricKind, Share};
use crate::record::{Analysed, Gate, Settings, Subcommand};

/// A gate adds rounds until it can decide, so it plans only these.
pub const PLANNED_ROUNDS: u32 = 3;

#[derive(Args)]
#[command(next_help_heading = "Gate")]
pub struct GateFlags {
    /// Exit with 4 if a case is clearly worse than the first by this, e.g. 10%
    #[arg(long, value_name = "PERCENT")]
    pub fail_on: Option<Share>,
    /// From rate, time, cpu, p99, flushes, written [default: all but p99]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_metric)]
    pub metrics: Vec<MetricKind>,
    /// Exit with 5 if unsure, even with all estimates within the limit
    #[arg(long, requires = "fail_on")]
    pub strict: bool,
}

fn parse_metric(word: &str) -> std::result::Result<MetricKind, String> {
    if word.trim().eq_ignore_ascii_case("time") { Ok(MetricKind::Rate) } else { word.parse() }
}

impl GateFlags {
    pub fn metrics_or(&self, usual: &[MetricKind]) -> Vec<MetricKind> {
        if self.metrics.is_empty() { usual.to_vec() } else { self.metrics.clone() }
    }

    /// Sets up the gate of a run that has this many cases.
    pub fn apply_to(&self, settings: &mut Settings, cases: usize) -> Result<()> {
        let Some(Share(limit_share)) = self.fail_on else {
            let idle = Failure::usage("--metrics is for a gate", "add --fail-on 10%");
            return if self.metrics.is_empty() { Ok(()) } else { Err(idle) };
        };
        if cases < 2 {
            let cure = "give a second target, command or value; `iotoll diff` gates saved records";
            return Err(Failure::usage(
                "--fail-on has only one case, and nothing to hold it against",
                cure,
            ));
        }
        // The tail of a short trial varies too much to pass a gate on a shared machine.
        let has_commands = settings.subcommand == Subcommand::Compare;
        let metrics = match has_commands {
            true => self.metrics_or(&gate::USUAL_FOR_COMMANDS),
            false => self.metrics_or(&[MetricKind::Rate, MetricKind::Cpu]),
        };
        if !has_commands
            && [MetricKind::Flushes, MetricKind::Written].iter().any(|one| metrics.contains(one))
        {
            let cause = "flushes and written are counted for a run of a command";
            return Err(Failure::usage(cause, "choose --metrics from rate, cpu and p99"));
        }
        settings.metrics = metrics.iter().map(MetricKind::to_string).collect();
        (settings.fail_on_share, settings.strict) = (Some(limit_share), self.strict);
        Ok(())
    }
}

/// `regression` says what is worse than what.
pub fn status(outcome: Option<Outcome>, regression: impl FnOnce() -> String) -> Result<Status> {
    let Some(outcome) = outcome.filter(|outcome| !outcome.is_accepted()) else { return Ok(0) };
    if outcome.gate() == Gate::Fail {
        return Err(Failure::without_cure(Kind::Unmet, regression()));
    }
    let cause = match outcome.is_strict {
        true => "the gate is unsure, which --strict does not accept",
        false => "the gate is unsure, and an estimate is beyond the limit or was not made",
    };
    Err(Failure::without_cure(Kind::Unsure, cause))
}

pub fn status_of_record(record: &Analysed) -> Result<Status> {
    status(gate::outcome(record), || {
        let failed =
            record.gate_checks.iter().find(|check| check.contrast.gate == Some(Gate::Fail));
        match failed
            .map(|check| [check.other, check.baseline].map(|case| &record.cases[case].label))
        {
            Some([other, baseline]) => format!("{other} is a regression from {baseline}"),
            None => "a case failed, which the gate counts as a regression".to_owned(),
        }
    })
}
