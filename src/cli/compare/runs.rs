//! The options that say how often the commands run.

use std::time::Duration;

use clap::Args;
use clap::builder::RangedI64ValueParser;

use crate::cli::gate;
use crate::failure::{Failure, Result};
use crate::plan::{Schedule, Share, parse_duration};

#[derive(Args)]
#[command(next_help_heading = "Runs")]
pub struct Runs {
    /// How many times to run each command [default: 10, and more for a short one]
    #[arg(short, long, visible_alias = "trials", value_name = "N", value_parser = count(), conflicts_with_all = ["min_runs", "max_runs"])]
    runs: Option<u32>,
    /// Run each command at least this often
    #[arg(short, long, value_name = "N", value_parser = count())]
    min_runs: Option<u32>,
    /// Run each command at most this often
    #[arg(short = 'M', long, value_name = "N", value_parser = count(), conflicts_with_all = ["fail_on", "precision"])]
    max_runs: Option<u32>,
    /// Untimed runs of each command first: a number of them, or a time such as 2s [default: 1 for a gate]
    #[arg(short, long, value_name = "N|TIME", value_parser = parse_warmup)]
    warmup: Option<(u32, Duration)>,
    /// Add rounds until the figures are this precise, as in 2%
    #[arg(long, value_name = "PERCENT")]
    precision: Option<Share>,
    /// The time after which --fail-on and --precision give up [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    budget: Option<Duration>,
    /// Add a run that shows what each command did and waited for; needs root
    #[arg(long)]
    pub why: bool,
    /// Makes the order repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

fn count() -> RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=i64::from(Schedule::MAX_RUNS))
}

fn parse_warmup(text: &str) -> std::result::Result<(u32, Duration), String> {
    let most = Schedule::MAX_RUNS;
    match text.trim().parse::<f64>() {
        Ok(runs) if runs.fract() == 0.0 && (0.0..=f64::from(most)).contains(&runs) => {
            Ok((runs as u32, Duration::ZERO))
        }
        Ok(_) => Err(format!("expected up to {most} whole runs, or a time with its unit")),
        Err(_) => Ok((0, parse_duration(text)?)),
    }
}

impl Runs {
    /// Whether the user has limited the runs, so that a spoilt one may not be made again.
    pub fn is_bounded(&self) -> bool {
        self.runs.or(self.max_runs).is_some()
    }

    pub fn schedule(&self, is_gate: bool) -> Result<Schedule> {
        let usual = Schedule::default();
        let most = self.runs.or(self.max_runs).unwrap_or(Schedule::MAX_RUNS);
        let usual_least = if is_gate { gate::PLANNED_ROUNDS } else { usual.rounds };
        let least = self.runs.or(self.min_runs).unwrap_or(usual_least.min(most));
        if least > most {
            return Err(Failure::usage("--min-runs is above --max-runs", "swap them"));
        }
        // A gate judges the mean, which one cold run would move.
        let (warmup_runs, warmup) = self.warmup.unwrap_or((is_gate.into(), Duration::ZERO));
        Ok(Schedule {
            rounds: least,
            most_runs: Some(most),
            warmup,
            warmup_runs,
            precision: self.precision,
            budget: self.budget.unwrap_or(usual.budget),
            why: self.why,
            seed: self.seed.unwrap_or(usual.seed),
            ..usual
        })
    }
}
